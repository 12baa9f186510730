// The kernel families, as functions of a scaled squared distance. A new family is one more type.
#pragma once

#include <numbers>

#include "koksma/matern_table.h"
#include "koksma/simd.h"

// A profile receives u = kRate * r^2, where r is the distance in lengths. `value` is the kernel and
// `slope` is -2 dK/du. kSmooth says that the slope is bounded, so that an absolute rounding error
// in u does no harm; such an error can make u slightly negative. For products over the axes,
// `log_slope_at` takes the signed root of u, and gives slope / value.
namespace koksma {

using std::numbers::ln2;
using std::numbers::log2e;

struct Gaussian {
  static constexpr double kRate = log2e / 2;
  static constexpr bool kSmooth = true;
  template <class T>
  static T value(const T& u) {
    return half_power(min(u, kLargestExponent));
  }
  template <class T>
  static T slope(const T& u) {
    return 2 * ln2 * value(u);
  }
};

template <int TwiceNu>
struct HalfIntegerMatern {
  static constexpr double kRate = TwiceNu * log2e * log2e;
  static constexpr bool kSmooth = TwiceNu > 2;
  template <class T>
  static T value(const T& u) {
    return value_of(distance(u));
  }
  template <class T>
  static T slope(const T& u) {
    const T t = distance(u);
    return half_power(t) * slope_factor(t);
  }
  template <class T>
  static T log_slope_at(const T& root) {
    const T t = distance_at(root);
    return slope_factor(t) / value_factor(t);
  }

  template <class T>
  static T distance(const T& u) {
    return sqrt(min(abs(u), kLargestExponent * kLargestExponent));
  }
  template <class T>
  static T distance_at(const T& root) {
    return min(abs(root), kLargestExponent);
  }
  template <class T>
  static T value_of(const T& t) {
    return TwiceNu == 1 ? half_power(t) : half_power(t) * value_factor(t);
  }
  template <class T>
  static T value_factor(const T& t) {
    if constexpr (TwiceNu == 1) return 1;
    if constexpr (TwiceNu == 3) return multiply_add(t, ln2, 1.0);
    return multiply_add(multiply_add(t, ln2 * ln2 / 3, ln2), t, 1.0);
  }

 private:
  template <class T>
  static T slope_factor(const T& t) {
    // The slope at t = 0 only ever multiplies zeros, so any finite value will do.
    if constexpr (TwiceNu == 1) return ln2 / (t + 0x1p-200);
    if constexpr (TwiceNu == 3) return ln2 * ln2;
    return multiply_add(t, ln2 * ln2 * ln2 / 3, ln2 * ln2 / 3);
  }
};

/// Whether the value is 2^-t times value_factor(t), for t = distance(u).
template <class Profile>
inline constexpr bool kIsExponential = false;
template <int TwiceNu>
inline constexpr bool kIsExponential<HalfIntegerMatern<TwiceNu>> = true;

struct AnyMatern {
  static constexpr double kRate = 1;
  static constexpr bool kSmooth = false;
  std::shared_ptr<const MaternTable> table;

  template <class T>
  T value(const T& u) const {
    return half_power(min(abs(table->exponent(u)), kLargestExponent));
  }
  template <class T>
  T slope(const T& u) const {
    return value(u) * table->log_slope(u);
  }
  template <class T>
  T log_slope_at(const T& root) const {
    return table->log_slope(root * root);
  }
};

}  // namespace koksma
