// How a kernel, or another kind of atom, is built from the axes.
#pragma once

#include <variant>

#include "koksma/panels.h"
#include "koksma/profiles.h"

// `a` is a panel of centers, `b` points into a panel of queries, and `scales` has one entry per
// axis. A form provides:
//   values<Q>(a, b, scales)      a tile of its values
//   factors<Q>(a, b, scales)     a tile,
//   derivative(a, b, j, scales)  a Column for one query, and
//   kScalePower                  a power of scales[j]: their product is the derivative in b_j
namespace koksma {

template <int Q>
inline Tile<Q> squared_distances(const double* a, const double* b, const Vector& scales) {
  return fold_columns<Q>(0, a, b, scales.size(),
                         [&](const Column& total, const Column& x, double z, Index j) {
                           const Column step = (x - z) * scales[j];
                           return multiply_add(step, step, total);
                         });
}

inline Column difference(const double* a, const double* b, Index j) {
  return Column::load(a + j * kPanel) - b[j * kPanel];
}

/// A profile of the distance.
template <class Profile>
struct Radial {
  static constexpr int kScalePower = 2;
  Profile profile;

  template <int Q>
  Tile<Q> values(const double* a, const double* b, const Vector& scales) const {
    return profile.value(squared_distances<Q>(a, b, scales));
  }
  template <int Q>
  Tile<Q> factors(const double* a, const double* b, const Vector& scales) const {
    return profile.slope(squared_distances<Q>(a, b, scales));
  }
  Column derivative(const double* a, const double* b, Index j, const Vector&) const {
    return difference(a, b, j);
  }

  /// Turns `count` Columns of squared distances into values, in place. Requires count >= 1.
  KOKSMA_HOT void apply_profile(double* columns, Index count) const {
    double* const end = columns + count * kPanel;
    if constexpr (kIsExponential<Profile>) {
      // Square roots have a unit of their own, which works one Column ahead.
      Column distance = profile.distance(Column::load(columns));
      for (; columns + kPanel < end; columns += kPanel) {
        const Column next = profile.distance(Column::load(columns + kPanel));
        profile.value_of(distance).store(columns);
        distance = next;
      }
      profile.value_of(distance).store(columns);
    } else {
      if constexpr (kLanes == 8) {  // With 32 registers, longer tiles keep more work in flight.
        for (; columns + 3 * kPanel <= end; columns += 3 * kPanel) {
          profile.value(Tile<3>::load(columns)).store(columns);
        }
      }
      for (; columns < end; columns += kPanel) profile.value(Column::load(columns)).store(columns);
    }
  }
};

template <class Form>
inline constexpr bool kIsRadial = false;
template <class Profile>
inline constexpr bool kIsRadial<Radial<Profile>> = true;

template <class Form>
inline constexpr bool kIsSmoothRadial = false;
template <class Profile>
inline constexpr bool kIsSmoothRadial<Radial<Profile>> = Profile::kSmooth;

/// The product of a profile over the axes.
template <class Profile>
struct Product {
  static constexpr int kScalePower = 2;
  /// So few polynomials cannot overflow, nor make up for an exponential that underflows.
  static constexpr Index kAxesPerExponential = 16;
  Profile profile;

  template <int Q>
  Tile<Q> values(const double* a, const double* b, const Vector& scales) const {
    Tile<Q> product = 1;
    if constexpr (kIsExponential<Profile>) {
      for (Index j = 0; j < scales.size(); j += kAxesPerExponential) {
        const Range axes{j, std::min(j + kAxesPerExponential, scales.size())};
        Tile<Q> exponents;
        unrolled<Q>([&](int q) {
          Column exponent = 0, polynomial = column_of(product, q);
          for (Index k = axes.begin; k < axes.end; ++k) {
            const Column t = profile.distance_at(difference(a, b + q, k) * scales[k]);
            exponent = exponent + t;
            polynomial = polynomial * profile.value_factor(t);
          }
          set_column(exponents, q, exponent);
          set_column(product, q, polynomial);
        });
        product = product * half_power(min(exponents, kLargestExponent));
      }
    } else {
      for (Index j = 0; j < scales.size(); ++j) {
        const Tile<Q> steps = fold_columns<Q>(
            0, a + j * kPanel, b + j * kPanel, 1,
            [&](const Column&, const Column& x, double z, Index) { return (x - z) * scales[j]; });
        product = product * profile.value(steps * steps);
      }
    }
    return product;
  }
  template <int Q>
  Tile<Q> factors(const double* a, const double* b, const Vector& scales) const {
    return values<Q>(a, b, scales);
  }
  Column derivative(const double* a, const double* b, Index j, const Vector& scales) const {
    return difference(a, b, j) * profile.log_slope_at(difference(a, b, j) * scales[j]);
  }
};

/// `height` times the product of 1 + scale (|a| + |b| - |a - b|) / 2, with the anchor at zero.
struct AnchoredProduct {
  static constexpr int kScalePower = 1;
  double height;

  template <int Q>
  Tile<Q> values(const double* a, const double* b, const Vector& scales) const {
    return fold_columns<Q>(height, a, b, scales.size(),
                           [&](const Column& product, const Column& x, double z, Index j) {
                             return product * factor(x, z, scales[j]);
                           });
  }
  template <int Q>
  Tile<Q> factors(const double* a, const double* b, const Vector& scales) const {
    return values<Q>(a, b, scales);
  }
  Column derivative(const double* a, const double* b, Index j, const Vector& scales) const {
    const Column x = Column::load(a + j * kPanel);
    const double z = b[j * kPanel];
    // At the anchor itself, the derivative from below.
    return 0.5 * ((z > 0 ? 1.0 : -1.0) + sign(x - z)) / factor(x, z, scales[j]);
  }

 private:
  static Column factor(const Column& x, double z, double scale) {
    const Column toward = z > 0 ? x : 0 - x;
    return multiply_add(min(0.5 * (toward + abs(toward)), std::abs(z)), scale, 1);
  }
};

/// A Gaussian whose center is followed by one more column, its width in lengths.
struct WideGaussian {
  static constexpr int kScalePower = 2;

  template <int Q>
  Tile<Q> values(const double* a, const double* b, const Vector& scales) const {
    return Gaussian::value(squared_distances<Q>(a, b, scales) * rates<Q>(a, scales));
  }
  template <int Q>
  Tile<Q> factors(const double* a, const double* b, const Vector& scales) const {
    return 2 * ln2 * values<Q>(a, b, scales) * rates<Q>(a, scales);
  }
  Column derivative(const double* a, const double* b, Index j, const Vector&) const {
    return difference(a, b, j);
  }

 private:
  template <int Q>
  static Tile<Q> rates(const double* a, const Vector& scales) {
    const Column width = Column::load(a + scales.size() * kPanel);
    const Column rate = 1 / (width * width + 0x1p-200);  // Padding has width zero.
    return Tile<Q>::generate([&](int i) { return rate.pack[i % kPanelPacks]; });
  }
};

/// The logistic function of slopes . (b - center). The center is followed by the slopes.
struct SigmoidRidge {
  static constexpr int kScalePower = 0;

  template <int Q>
  Tile<Q> values(const double* a, const double* b, const Vector& scales) const {
    const Tile<Q> t = argument<Q>(a, b, scales.size());
    return multiply_add(sign(t), 1 / (1 + tail(t)) - 0.5, 0.5);
  }
  template <int Q>
  Tile<Q> factors(const double* a, const double* b, const Vector& scales) const {
    const Tile<Q> e = tail(argument<Q>(a, b, scales.size()));
    return e / ((1 + e) * (1 + e));
  }
  Column derivative(const double* a, const double*, Index j, const Vector& scales) const {
    return Column::load(a + (scales.size() + j) * kPanel);
  }

 private:
  template <int Q>
  static Tile<Q> argument(const double* a, const double* b, Index axes) {
    return fold_columns<Q>(0, a, b, axes, [&](const Column& t, const Column& x, double z, Index j) {
      return multiply_add(z - x, Column::load(a + (axes + j) * kPanel), t);
    });
  }
  template <class T>
  static T tail(const T& t) {
    return half_power(min(abs(t) * log2e, kLargestExponent));
  }
};

using Form =
    std::variant<Radial<Gaussian>, Radial<HalfIntegerMatern<1>>, Radial<HalfIntegerMatern<3>>,
                 Radial<HalfIntegerMatern<5>>, Radial<AnyMatern>, Product<HalfIntegerMatern<1>>,
                 Product<HalfIntegerMatern<3>>, Product<HalfIntegerMatern<5>>, Product<AnyMatern>,
                 AnchoredProduct, WideGaussian, SigmoidRidge>;

}  // namespace koksma
