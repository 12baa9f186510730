// Matrix products on panels, on the calling thread.
#pragma once

#include "koksma/panels.h"

namespace koksma {

/// Columns per pass of a product, so that one panel's share stays in the first-level cache.
inline constexpr Index kDepth = 1152 / kPanel;

inline double cycles_for(double operations) { return operations / (4 * kLanes); }

// Products are taken off the entry one by one, not summed first. For a smooth kernel the entry
// shrinks quickly, and the later roundings with it.
inline Tile<kTile> minus_products(const Tile<kTile>& tile, const double* a, const double* b,
                                  Index count) {
  return fold_columns<kTile>(tile, a, b, count,
                             [](const Column& rest, const Column& left, double right, Index) {
                               return multiply_subtract(left, right, rest);
                             });
}

/// square -= A B', for `count` columns of the panels at `a` and `b`.
KOKSMA_HOT inline void subtract_product(double* square, const double* a, const double* b,
                                        Index count) {
  for (int q = 0; q < kPanel; q += kTile) {
    double* place = square + q * kPanel;
    minus_products(Tile<kTile>::load(place), a, b + q, count).store(place);
  }
}

/// The same for all pairs of a panel p of `a` and a panel q of `b`, over the stored columns within
/// `depth`. square(p, q) gives the place of each result, or null to skip it.
template <class Square>
void subtract_products(const Panels& a, Range a_panels, const Panels& b, Range b_panels,
                       Range depth, Square square) {
  for (Index start = depth.begin; start < depth.end; start += kDepth) {
    const Index end = std::min(start + kDepth, depth.end);
    for (Index q = b_panels.begin; q < b_panels.end; ++q) {
      for (Index p = a_panels.begin; p < a_panels.end; ++p) {
        const Index k = std::max({start, a.stored(p).begin, b.stored(q).begin});
        double* place = square(p, q);
        if (place && k < end) subtract_product(place, a.column(p, k), b.column(q, k), end - k);
      }
    }
  }
}

/// The sum of weights[j] times column j of a panel.
KOKSMA_HOT inline Column combine_columns(const double* panel, const double* weights, Index count) {
  Column even = 0, odd = 0;
  Index j = 0;
  for (; j + 1 < count; j += 2) {
    even = multiply_add(Column::load(panel + j * kPanel), weights[j], even);
    odd = multiply_add(Column::load(panel + (j + 1) * kPanel), weights[j + 1], odd);
  }
  if (j < count) even = multiply_add(Column::load(panel + j * kPanel), weights[j], even);
  return even + odd;
}

inline auto squares_of(Panels& matrix) {
  return [&](Index p, Index q) {
    return matrix.holds(p, q * kPanel) ? matrix.column(p, q * kPanel) : nullptr;
  };
}

}  // namespace koksma
