#include "koksma/matern_table.h"

#include <Eigen/LU>
#include <cmath>
#include <numbers>

#include "koksma/parallel.h"
#include "koksma/recent_tables.h"

namespace koksma {
namespace {

struct Mixture {
  double log_total, mean_rate;
};

/// e^s - 1 - s, without cancellation.
double exp_tail(double s) {
  if (std::abs(s) > 0.1) return std::expm1(s) - s;
  double total = 1;
  for (int k = 11; k > 2; --k) total = 1 + total * (s / k);
  return total * s * s / 2;
}

/// With U ~ Gamma(nu) and s = log(U / nu), the kernel is the mean of exp(-u e^-s / 2). The
/// trapezoidal rule in s converges exponentially, and no term overflows at any nu.
Mixture integrate(double nu, double u) {
  const double root = std::sqrt(1 + 2 * u / nu), peak = std::log((1 + root) / 2);
  const double step = std::min(0.2, 0.5 / std::sqrt(nu * root));
  const auto log_term = [&](double s) { return -nu * exp_tail(s) - u * std::exp(-s) / 2; };
  const double top = log_term(peak);
  double total = 1, rate = std::exp(-peak);
  for (const int direction : {-1, 1}) {
    for (int k = 1;; ++k) {
      const double s = peak + direction * k * step;
      const double term = std::exp(log_term(s) - top), weighted = term * std::exp(-s);
      if (!(term > 1e-18 || (u > 0 && weighted > 1e-18 * rate))) break;
      total += term;
      rate += weighted;
    }
  }
  return {top + std::log(total * step), rate / total};
}

/// The logarithm of the integral at u = 0.
double log_normalizer(double nu) {
  return nu < 1 ? nu - nu * std::log(nu) + std::lgamma(nu) : integrate(nu, 0).log_total;
}

}  // namespace

MaternTable::MaternTable(double nu) {
  const double smallest = std::exp2(std::floor(std::max(-58 / std::min(nu, 0.9), -1000.0)));
  first_piece_ = std::bit_cast<std::uint64_t>(smallest) >> kShift;
  const Index count = (std::bit_cast<std::uint64_t>(kLargest) >> kShift) - first_piece_ + 1;
  exponents_.resize(count);
  log_slopes_.resize(count);

  using Values = Eigen::Vector<double, 10>;
  const Values nodes = (Values::LinSpaced(0.05, 0.95) * std::numbers::pi).array().cos();
  Eigen::Matrix<double, 10, 10> powers;
  for (int k = 0; k < 10; ++k) powers.col(k) = nodes.array().pow(k);
  const auto to_powers = powers.partialPivLu();
  const double normalizer = log_normalizer(nu);
  parallel_for(count, count * 1e5, [&](Index i) {
    const double low = std::bit_cast<double>((first_piece_ + i) << kShift);
    const double high = std::bit_cast<double>((first_piece_ + i + 1) << kShift);
    Values exponents, slopes;
    for (int k = 0; k < 10; ++k) {
      const Mixture mixture = integrate(nu, low + (high - low) * (1 + nodes[k]) / 2);
      exponents[k] = (normalizer - mixture.log_total) * std::numbers::log2e;
      slopes[k] = mixture.mean_rate;
    }
    Values::Map(exponents_[i].data()) = to_powers.solve(exponents);
    Values::Map(log_slopes_[i].data()) = to_powers.solve(slopes);
  });
  exponents_[0] = log_slopes_[0] = {};
}

std::shared_ptr<const MaternTable> MaternTable::of(double nu) {
  return recent_table<MaternTable>(nu);
}

}  // namespace koksma
