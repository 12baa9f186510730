#pragma once

#include <bit>
#include <memory>
#include <vector>

#include "koksma/double_double.h"
#include "koksma/panels.h"

namespace koksma {

using ExtendedColumn = Extended<Column>;

/// A Matérn or Gaussian kernel as a function of u = r^2, to about 28 digits.
///
/// Method: the kernel is a mean of exp(-rate u), so it is analytic and at most 1 for Re u >= 0.
///   Its Taylor series about c therefore gains a factor of 17 per term within c / 17 of c. The
///   table holds one series for each eighth of an octave.
class ExtendedProfile {
 public:
  /// Takes some milliseconds for a new `nu`; recent tables are shared. Requires nu >= 0.01.
  static std::shared_ptr<const ExtendedProfile> of(double nu);
  explicit ExtendedProfile(double nu);

  ExtendedColumn value(const ExtendedColumn& u) const { return look_up(values_, u); }
  /// dK/du, for use in searches: `error` does not cover it.
  ExtendedColumn slope(const ExtendedColumn& u) const { return look_up(slopes_, u); }
  /// A bound on the absolute error of `value`.
  double error() const { return error_; }

 private:
  static constexpr int kShift = 52 - 3, kTerms = 24, kExtendedTerms = 12;
  /// Every kernel is below 1e-80 from here on.
  static constexpr double kLargest = 0x1p21;

  /// In the distance from the middle of the piece, with u scaled into [1, 2).
  struct Series {
    double high[kTerms], low[kExtendedTerms];
    void set(int k, const DoubleDouble& coefficient);
  };

  ExtendedColumn look_up(const std::vector<Series>& table, const ExtendedColumn& u) const {
    using Bits = std::uint64_t;
    alignas(Pack) double highs[kPanel], lows[kPanel];
    u.high.store(highs);
    u.low.store(lows);
    const Series* series[kPanel];
    for (int i = 0; i < kPanel; ++i) {
      const double inside = std::clamp(highs[i], smallest_, kLargest);
      const Bits bits = std::bit_cast<Bits>(inside), piece = bits >> kShift;
      const double middle = std::bit_cast<double>((2 * piece + 1) << (kShift - 1));
      const double scale = std::bit_cast<double>((2046 - (bits >> 52)) << 52);
      series[i] = &table[piece - (std::bit_cast<Bits>(smallest_) >> kShift)];
      lows[i] = inside == highs[i] ? lows[i] * scale : 0;
      highs[i] = (inside - middle) * scale;
    }
    const auto x = ExtendedColumn::exact_sum(Column::load(highs), Column::load(lows));
    const auto high = [&](int k) {
      return Column::gather([&](int i) { return series[i]->high[k]; });
    };
    const auto low = [&](int k) {
      return Column::gather([&](int i) { return series[i]->low[k]; });
    };
    Column tail = high(kTerms - 1);
    for (int k = kTerms - 2; k >= kExtendedTerms; --k) tail = multiply_add(tail, x.high, high(k));
    ExtendedColumn total = tail;
    for (int k = kExtendedTerms - 1; k >= 0; --k) total = multiply_add(total, x, {high(k), low(k)});
    return total;
  }

  /// The kernel counts as 1 in the piece that starts here, and below it.
  double smallest_;
  double error_;
  std::vector<Series> values_, slopes_;
};

}  // namespace koksma
