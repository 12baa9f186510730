#pragma once

#include <vector>

#include "koksma/double_double.h"
#include "koksma/pair_kernels.h"

namespace koksma {

struct WeightedRow {
  std::int32_t point;
  double weight;
};
using WeightedRows = std::vector<WeightedRow>;

/// The pairs of one point from `a` and one from `b`, or of two from `a`, on the first `axes`.
struct Pairs {
  WeightedRows a, b;
  bool symmetric;
  Index axes;

  const WeightedRows& other() const { return symmetric ? a : b; }
  double count() const { return double(a.size()) * other().size(); }
};

/// The sum of w_i w_l K(x_i, x_l) over the ordered pairs, with compensation between blocks.
///
/// Method: the pair loop, block by block. For MinProduct the blocks are the cells of a grid. Where
///   two cells differ on an axis the minimum is known, so it joins the weights and the loop skips
///   that axis. Each halving of the cells spares the loop up to half an axis.
/// Cost: at most O(axes) time per pair, and O(axes) memory per point.
/// Requires: at least one pair. Pass `threaded` only outside a parallel loop.
DoubleDouble cell_sum(const PairKernel& kernel, const Points& points, const Pairs& pairs,
                      bool threaded);

/// The rough cost of `cell_sum` for two sets of `size` points.
double cell_sum_cycles(const PairKernel& kernel, double size, Index axes);

}  // namespace koksma
