// Numbers held as the sum of two doubles, for sums that cancel.
#pragma once

#include <cmath>
#include <span>

#include "koksma/simd.h"

namespace koksma {

/// Adds `term` to `high`, and the rounding error of that addition to `low`.
template <class Number>
inline void add_compensated(Number& high, Number& low, const Number& term) {
  const Number total = high + term;
  const Number taken = total - high;
  low = low + ((high - (total - taken)) + (term - taken));
  high = total;
}

/// a * b - product, exactly, where `product` is the rounded a * b. Requires factors below 1e290.
inline double product_error(double a, double b, double product) { return std::fma(a, b, -product); }

template <int N>
inline Packs<N> product_error(const Packs<N>& a, const Packs<N>& b, const Packs<N>& product) {
#ifdef EIGEN_VECTORIZE_FMA
  return multiply_add(a, b, 0 - product);
#else
  const auto upper_half = [](const Packs<N>& x) {
    const Packs<N> spread = x * (0x1p27 + 1);
    return spread - (spread - x);
  };
  const Packs<N> a1 = upper_half(a), a2 = a - a1, b1 = upper_half(b), b2 = b - b1;
  return (((a1 * b1 - product) + a1 * b2) + a2 * b1) + a2 * b2;
#endif
}

/// About 32 significant digits, for a double or for Packs of them. Each operation errs by at most
/// 2^-103 of |a| + |b| or of |a b|.
template <class T>
struct Extended {
  T high = 0, low = 0;

  Extended() = default;
  Extended(const T& high_part, const T& low_part = 0) : high(high_part), low(low_part) {}
  template <class Other>
  explicit Extended(const Extended<Other>& other) : high(other.high), low(other.low) {}

  T rounded() const { return high + low; }

  static Extended exact_sum(const T& a, const T& b) {
    const T total = a + b, taken = total - a;
    return {total, (a - (total - taken)) + (b - taken)};
  }
  static Extended exact_product(const T& a, const T& b) {
    const T product = a * b;
    return {product, product_error(a, b, product)};
  }

  friend Extended operator+(const Extended& a, const Extended& b) {
    const Extended total = exact_sum(a.high, b.high);
    return normalized(total.high, total.low + (a.low + b.low));
  }
  friend Extended operator-(const Extended& a, const Extended& b) {
    return a + Extended(0 - b.high, 0 - b.low);
  }
  friend Extended operator*(const Extended& a, const Extended& b) {
    const Extended product = unnormalized_product(a, b);
    return normalized(product.high, product.low);
  }
  /// Errs by up to three operations.
  friend Extended operator/(const Extended& a, const Extended& b) {
    const T quotient = a.high / b.high;
    return normalized(quotient, (a - b * Extended(quotient)).high / b.high);
  }
  /// a * b + c. Errs by up to two operations.
  friend Extended multiply_add(const Extended& a, const Extended& b, const Extended& c) {
    return unnormalized_product(a, b) + c;
  }
  /// Requires a positive number.
  friend Extended sqrt(const Extended& a) {
    using std::sqrt;
    const T root = sqrt(a.high);
    return normalized(root, (a - exact_product(root, root)).high / (root + root));
  }

 private:
  static Extended normalized(const T& large, const T& small) {
    const T total = large + small;
    return {total, small - (total - large)};
  }
  static Extended unnormalized_product(const Extended& a, const Extended& b) {
    const Extended product = exact_product(a.high, b.high);
    return {product.high, multiply_add(a.high, b.low, multiply_add(a.low, b.high, product.low))};
  }
};

using DoubleDouble = Extended<double>;

inline DoubleDouble compensated_sum(std::span<const double> terms) {
  DoubleDouble total;
  for (const double term : terms) add_compensated(total.high, total.low, term);
  return total;
}

}  // namespace koksma
