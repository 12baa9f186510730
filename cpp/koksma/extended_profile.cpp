#include "koksma/extended_profile.h"

#include <numbers>

#include "koksma/parallel.h"
#include "koksma/recent_tables.h"

namespace koksma {
namespace {

/// Terms below exp(-kNegligible) are left out.
constexpr double kNegligible = 85;

const std::array<DoubleDouble, 26> kInverseFactorials = [] {
  std::array<DoubleDouble, 26> values{1.0};
  for (int k = 1; k < 26; ++k) values[k] = values[k - 1] / double(k);
  return values;
}();

/// e^x - 1 - x, for |x| <= 0.35.
DoubleDouble exp_tail(const DoubleDouble& x) {
  const int terms = std::abs(x.high) < 0x1p-36 ? 4 : std::abs(x.high) < 0x1p-10 ? 11 : 25;
  DoubleDouble total = kInverseFactorials[terms];
  for (int k = terms - 1; k >= 2; --k) total = multiply_add(total, x, kInverseFactorials[k]);
  return total * x * x;
}

DoubleDouble extended_exp(const DoubleDouble& x) {
  const DoubleDouble log_two{0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
  const double power = std::round(x.high * std::numbers::log2e);
  const DoubleDouble rest = x - log_two * power;
  return (exp_tail(rest) + rest + 1.0) * std::ldexp(1.0, int(power));
}

struct Node {
  DoubleDouble weight, rate;
};

/// With U ~ Gamma(nu) and s = log(U / nu), the kernel is the mean of exp(-u e^-s / 2). On the line
/// Im s = a the integral of its size is at most cos(a)^-nu, so this step of the trapezoidal rule
/// errs by less than 1e-32. The nodes come in order of rising rate.
std::vector<Node> mixture(double nu) {
  if (std::isinf(nu)) return {{1.0, 0.5}};
  const double a = std::min(1.3, std::sqrt(150 / nu));
  const double step = 2 * std::numbers::pi * a / (75 - nu * std::log(std::cos(a)));
  std::vector<Node> nodes;
  DoubleDouble total;
  for (const int direction : {1, -1}) {
    for (int k = std::min(direction, 0);; k += direction) {
      const auto s = DoubleDouble::exact_product(k, step);
      const DoubleDouble tail = std::abs(s.high) < 0.35 ? exp_tail(s) : extended_exp(s) - 1.0 - s;
      if (nu * tail.high > kNegligible) break;
      // A rate of e^200 is as good as infinite.
      nodes.push_back(
          {extended_exp(tail * -nu), extended_exp(s.high < -200 ? 200.0 : 0.0 - s) * 0.5});
      total = total + nodes.back().weight;
    }
    if (direction == 1) std::ranges::reverse(nodes);
  }
  for (Node& node : nodes) node.weight = node.weight / total;
  return nodes;
}

}  // namespace

void ExtendedProfile::Series::set(int k, const DoubleDouble& coefficient) {
  high[k] = coefficient.high;
  if (k < kExtendedTerms) low[k] = coefficient.low;
}

ExtendedProfile::ExtendedProfile(double nu) : smallest_(nu < 1.2 ? 0x1p-240 : 0x1p-110) {
  const std::vector<Node> nodes = mixture(nu);
  const std::uint64_t first = std::bit_cast<std::uint64_t>(smallest_) >> kShift;
  const Index count = (std::bit_cast<std::uint64_t>(kLargest) >> kShift) - first + 1;
  values_.resize(count);
  slopes_.resize(count);
  parallel_for(count - 1, 500.0 * count * nodes.size(), [&](Index i) {
    const double middle = std::bit_cast<double>((2 * (first + i) + 1) << (kShift - 1));
    const double octave = std::ldexp(1.0, std::ilogb(middle));
    DoubleDouble derivatives[kTerms + 1];
    for (const auto& [weight, rate] : nodes) {
      if (rate.high * middle > 2 * kNegligible) break;
      DoubleDouble term = weight * extended_exp(rate * -middle);
      const double negligible = 1e-36 * std::abs(derivatives[1].high);
      for (int k = 0; k <= kTerms; ++k, term = term * (rate * -octave)) {
        derivatives[k] = derivatives[k] + term;
        if (rate.high * octave < 1 && std::abs(term.high) < negligible) break;
      }
    }
    for (int k = 0; k < kTerms; ++k) {
      values_[i].set(k, derivatives[k] * kInverseFactorials[k]);
      slopes_[i].set(k, derivatives[k + 1] * kInverseFactorials[k] * (1 / octave));
    }
  });
  const DoubleDouble drop = 1.0 - DoubleDouble(values_[0].high[0], values_[0].low[0]);
  values_[0] = {};
  values_[0].set(0, 1.0);
  // Two sums over the nodes, the weights' exponents, and Horner's rule. 1 - K is concave in u.
  error_ = (2.0 * nodes.size() + 2000) * 0x1p-103 + 1.1 * std::abs(drop.high);
}

std::shared_ptr<const ExtendedProfile> ExtendedProfile::of(double nu) {
  return recent_table<ExtendedProfile>(nu);
}

}  // namespace koksma
