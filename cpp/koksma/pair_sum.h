#pragma once

#include "koksma/double_double.h"
#include "koksma/pair_kernels.h"

namespace koksma {

/// The sum of w_i w_l K(x_i, x_l) over all ordered pairs, with compensation.
///
/// Method: where a cost model favours it, the divide and conquer of Heinrich ("Efficient
///   algorithms for computing the L2-discrepancy", 1996). Between two sets that an axis separates,
///   that axis's factor moves into the weights. What remains goes to `cell_sum`.
/// Cost: the less of O(n log^(d-1) n) and O(n^2 d) time, and O(n d) memory.
/// Requires: 1 <= n < 2^31, finite points, and one weight per point. Not checked here.
DoubleDouble pair_sum(const PairKernel& kernel, const Points& points, const VectorView& weights);

}  // namespace koksma
