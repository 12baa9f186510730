// Least squares with a budget on the weights, for greedy fits.
#pragma once

#include "koksma/types.h"

namespace koksma {

/// The weights c that minimize |columns c - target| subject to sum |c| <= budget.
///
/// Method: the point of the convex hull of +-budget columns that is nearest to the target, by the
///   active sets of Lawson and Hanson on an updated QR factorization. The search begins with the
///   signs of `start`, and is short if few of them change.
/// Cost: O(rows columns) for each column that enters or leaves.
/// Requires: a positive budget and a target that is not zero.
Vector nearest_in_ball(const MatrixView& columns, const VectorView& target, double budget,
                       const VectorView& start);

}  // namespace koksma
