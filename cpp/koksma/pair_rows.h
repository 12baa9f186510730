// Sums over pairs that are wanted point by point. Each costs O(n^2 d) time.
// All require at least one point, finite coordinates, and one weight or value per point.
#pragma once

#include "koksma/pair_kernels.h"

namespace koksma {

/// Entry l is the sum of weights_i K(x_i, z_l), with compensation.
Vector weighted_sums(const PairKernel& kernel, const Points& x, const VectorView& weights,
                     const Points& z);

/// Row l is the gradient of that sum with respect to the columns of z_l. Where the kernel has a
/// kink, it is the mean of the two one-sided derivatives. Not for AnyKernel.
Matrix weighted_sum_gradients(const PairKernel& kernel, const Points& x, const VectorView& weights,
                              const Points& z);

/// Entry l is what point l adds to the `pair_sum` of the points before it.
Vector pair_sum_increments(const PairKernel& kernel, const Points& points,
                           const VectorView& weights);

/// Solves (G + ridge diag(G)) w = values for the Gram matrix G, in n^3 / 3 operations and 4 n^2
/// bytes. Throws NotPositiveDefinite.
Vector solve_gram(const PairKernel& kernel, const Points& points, const VectorView& values,
                  double ridge);

}  // namespace koksma
