// The kernels that discrepancies sum over pairs of points, and the one loop that sums them.
#pragma once

#include <variant>

#include "koksma/kernel.h"

// A pair kernel reads kColumns adjacent columns per axis, and provides:
//   values<Q>(a, b, axes)   a tile of K, for the panels at `a` and `b`
//   factors<Q>(a, b, axes)  a tile, and
//   slope(a, b, j, column)  a Column, whose product is dK/da for that column of axis j
//   kRank, low, high        for x <= z on axis j, its factor as the sum over r < kRank of
//                           low(r, j, x) * high(r, j, z); kRank is 0 if there is no such form
//                           (and then no factors or slope either)
//   cycles(axes)            the rough cost of one pair
namespace koksma {

/// The product of min(a, b) over the axes, for positive coordinates. With its weights rescaled,
/// this is the kernel of the anchored, centered and star discrepancies.
struct MinProduct {
  static constexpr int kColumns = 1, kRank = 1, kTileColumns = kLanes == 8 ? 6 : 3;

  template <int Q>
  Tile<Q> values(const double* a, const double* b, Index axes) const {
    const Tile<Q> first = fold_columns<Q>(
        0, a, b, 1, [](const Column&, const Column& x, double z, Index) { return min(x, z); });
    return fold_columns<Q>(first, a + kPanel, b + kPanel, axes - 1,
                           [](const Column& product, const Column& x, double z, Index) {
                             return product * min(x, z);
                           });
  }
  template <int Q>
  Tile<Q> factors(const double* a, const double* b, Index axes) const {
    return values<Q>(a, b, axes);
  }
  Column slope(const double* a, const double* b, Index, int) const {
    const Column x = Column::load(a);
    return (0.5 / x) * (1 + sign(*b - x));
  }
  double low(int, Index, const double* x) const { return *x; }
  double high(int, Index, const double*) const { return 1; }
  double cycles(double axes) const { return (0.7 * axes + 0.5) / kLanes; }
};

/// The product of p + p' + linear |x - x'| + quadratic (x - x')^2 over the axes, with the columns
/// x and p. The factors must be positive. This gives the wraparound and mixture discrepancies.
struct QuadraticProduct {
  static constexpr int kColumns = 2, kRank = 3, kTileColumns = kKernelTile;
  Vector linear, quadratic;

  template <int Q>
  Tile<Q> values(const double* a, const double* b, Index axes) const {
    Tile<Q> tile;
    unrolled<Q>([&](int q) { set_column(tile, q, factor(a, b + q, 0)); });
    for (Index j = 1; j < axes; ++j) {
      a += 2 * kPanel;
      b += 2 * kPanel;
      unrolled<Q>([&](int q) { set_column(tile, q, column_of(tile, q) * factor(a, b + q, j)); });
    }
    return tile;
  }
  template <int Q>
  Tile<Q> factors(const double* a, const double* b, Index axes) const {
    return values<Q>(a, b, axes);
  }
  Column slope(const double* a, const double* b, Index j, int column) const {
    const Column step = Column::load(a) - *b;
    return (column == 1 ? 1 : linear[j] * sign(step) + 2 * quadratic[j] * step) / factor(a, b, j);
  }
  double low(int r, Index j, const double* x) const {
    return r == 0 ? x[1] + (quadratic[j] * *x - linear[j]) * *x : r == 1 ? *x : 1;
  }
  double high(int r, Index j, const double* z) const {
    return r == 0   ? 1
           : r == 1 ? -2 * quadratic[j] * *z
                    : z[1] + (quadratic[j] * *z + linear[j]) * *z;
  }
  double cycles(double axes) const { return (2.2 * axes + 1) / kLanes; }

 private:
  Column factor(const double* a, const double* b, Index j) const {
    const Column distance = abs(Column::load(a) - *b);
    return multiply_add(multiply_add(distance, quadratic[j], linear[j]), distance,
                        Column::load(a + kPanel) + b[kPanel]);
  }
};

/// A kernel of kernel.h, or its square, on mapped points.
struct AnyKernel {
  static constexpr int kColumns = 1, kRank = 0, kTileColumns = kKernelTile;
  Kernel kernel;
  bool squared;

  template <int Q>
  Tile<Q> values(const double* a, const double* b, Index) const {
    alignas(Pack) double entries[Q * kPanel];
    kernel.fill_columns(a, b, Q, entries);
    const Tile<Q> tile = Tile<Q>::load(entries);
    return squared ? tile * tile : tile;
  }
  double cycles(double axes) const { return (axes + 12) / kLanes; }
};

using PairKernel = std::variant<MinProduct, QuadraticProduct, AnyKernel>;

/// Panels whose terms may be added plainly, before a sum is compensated.
inline constexpr Index kPlainRun = 192 / kPanel;

/// The pair loop, on the first `axes`. For each tile of the rows `targets` of `z`, calls
/// take(l, sums) with its first row l. The lanes of register q of `sums` add up to the sum of
/// weights_i K(x_i, z_l+q) over the panels `sources` of `x`. Requires `targets` to start a panel.
template <class Pair, class Take>
inline void sum_over_sources(const Pair& kernel, const Panels& x, const Panels& weights,
                             Range sources, const Panels& z, Range targets, Index axes, Take take) {
  constexpr int Q = Pair::kTileColumns;
  const double *const first = x.column(sources.begin, 0), *const z_first = z.column(0, 0);
  const double* const first_weight = weights.column(sources.begin, 0);
  const double* const last_weight = first_weight + (sources.end - sources.begin) * kPanel;
  const Index step = x.columns() * kPanel, z_step = z.columns() * kPanel;
  for (std::size_t l = targets.begin; l < std::size_t(targets.end); l += Q) {
    const double *source = first, *target = z_first + l / kPanel * z_step + l % kPanel;
    Packs<Q> sums = 0;
    for (const double* w = first_weight; w < last_weight; w += kPanel, source += step) {
      add_weighted_rows(sums, kernel.template values<Q>(source, target, axes), w);
    }
    take(l, sums);
  }
}

}  // namespace koksma
