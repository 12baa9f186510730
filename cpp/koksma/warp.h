#pragma once

#include <algorithm>
#include <cmath>

namespace koksma {

/// A rising map of one axis that keeps `low` and `high` in place. With u running from 0 to 1
/// between them it follows log(1 + (e^strength - 1) u) / strength. Strength zero is the identity.
///
/// Beyond the flat end it follows its tangent. Beyond the steep end the slope falls back to one, so
/// that a point never lands more than kOvershoot further out than it would without the warp.
class Warp {
 public:
  Warp(double low, double high, double strength)
      : steep_end_(strength > 0 ? low : high),
        span_(strength > 0 ? high - low : low - high),
        strength_(std::abs(strength)),
        gain_(std::expm1(strength_)) {}

  double operator()(double x) const {
    if (is_identity()) return x;
    const double u = (x - steep_end_) / span_;
    if (u < 0) return steep_end_ + span_ * (u - kOvershoot * (1 - remaining(-u)));
    const double v = u > 1 ? 1 + (u - 1) * slope_at(1) : std::log1p(gain_ * u) / strength_;
    return steep_end_ + span_ * v;
  }

  double slope(double x) const {
    if (is_identity()) return 1;
    const double u = (x - steep_end_) / span_;
    return u < 0 ? 1 + excess() * std::pow(remaining(-u), 2) : slope_at(std::min(u, 1.0));
  }

  double inverse(double y) const {
    if (is_identity()) return y;
    const double v = (y - steep_end_) / span_;
    if (v < 0) {
      const double b = kOvershoot + excess() * (kOvershoot + v);
      const double root = std::sqrt(b * b - 4 * kOvershoot * excess() * v);
      return steep_end_ +
             span_ * (b > 0 ? 2 * kOvershoot * v / (b + root) : (b - root) / (2 * excess()));
    }
    const double u = v > 1 ? 1 + (v - 1) / slope_at(1) : std::expm1(strength_ * v) / gain_;
    return steep_end_ + span_ * u;
  }

  /// The derivative in the strength, for x between the ends.
  double tangent(double x) const {
    const double u = std::clamp((x - steep_end_) / span_, 0.0, 1.0);
    if (strength_ < 1e-6) return std::abs(span_) * u * (1 - u) / 2;
    const double value = std::log1p(gain_ * u) / strength_;
    return std::abs(span_) * ((1 + gain_) * u / (1 + gain_ * u) - value) / strength_;
  }

 private:
  static constexpr double kOvershoot = 0.05;

  bool is_identity() const { return strength_ < 1e-100; }
  double slope_at(double u) const { return gain_ / strength_ / (1 + gain_ * u); }
  double excess() const { return std::max(slope_at(0) - 1, 1e-300); }
  /// The share of the overshoot that is still unused at this distance beyond the steep end.
  double remaining(double distance) const {
    return kOvershoot / (kOvershoot + excess() * distance);
  }

  /// u runs from the steep end, so a negative strength has a negative span.
  double steep_end_, span_, strength_, gain_;
};

}  // namespace koksma
