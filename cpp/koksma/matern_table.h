#pragma once

#include <bit>
#include <memory>
#include <vector>

#include "koksma/simd.h"

namespace koksma {

/// The Matérn kernel of any smoothness, as polynomials in u = r^2 on eight pieces per octave.
class MaternTable {
 public:
  using Pieces = std::vector<std::array<double, 10>>;

  /// Takes some milliseconds for a new `nu`; recent tables are shared. Requires nu >= 0.01.
  static std::shared_ptr<const MaternTable> of(double nu);
  explicit MaternTable(double nu);

  /// -log2 K, to about 1e-15.
  template <int N>
  Packs<N> exponent(const Packs<N>& u) const {
    return look_up(exponents_, u);
  }
  /// -2 d(log K)/du.
  template <int N>
  Packs<N> log_slope(const Packs<N>& u) const {
    return look_up(log_slopes_, u);
  }

  std::uint64_t first_piece() const { return first_piece_; }
  const Pieces& exponents() const { return exponents_; }
  const Pieces& log_slopes() const { return log_slopes_; }

 private:
  static constexpr int kShift = 52 - 3;
  static constexpr double kLargest = 0x1p26;

  template <int N>
  Packs<N> look_up(const Pieces& pieces, const Packs<N>& u) const {
    constexpr std::uint64_t kRest = (std::uint64_t{1} << kShift) - 1;
    alignas(Pack) double values[N * kLanes];
    min(abs(u), kLargest).store(values);
    for (double& value : values) {
      const auto bits = std::bit_cast<std::uint64_t>(value);
      const auto& piece = pieces[std::max(bits >> kShift, first_piece_) - first_piece_];
      const double x = std::bit_cast<double>((bits & kRest) << 3 | 0x4000000000000000) - 3;
      double even = piece[8], odd = piece[9];
      for (int k = 6; k >= 0; k -= 2) {
        even = packet::pmadd(even, x * x, piece[k]);
        odd = packet::pmadd(odd, x * x, piece[k + 1]);
      }
      value = packet::pmadd(odd, x, even);
    }
    return Packs<N>::load(values);
  }

  /// The leading bits of the piece below which K is 1 to rounding.
  std::uint64_t first_piece_;
  Pieces exponents_, log_slopes_;
};

}  // namespace koksma
