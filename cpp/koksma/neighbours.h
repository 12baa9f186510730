// A sparse inverse Cholesky factor for the part of a kernel that some features leave out.
#pragma once

#include <cstdint>

#include "koksma/kernel.h"

namespace koksma {

using Positions = Eigen::Matrix<std::int32_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// For each query, the positions of the `count` nearest points in the kernel's lengths, and -1
/// where there are too few. With `only_earlier`, query i may use only the points before the i-th.
/// Compares all pairs, so the cost does not depend on how the points lie.
Positions nearest_points(const Kernel& kernel, const Points& points, const Points& queries,
                         Index count, bool only_earlier);

/// Observations whose covariance is the kernel less the products of their features, plus a ridge.
struct Observations {
  Points points;
  MatrixView features;
  VectorView ridge;
};

/// For each query, the combination of its neighbours and itself that has variance 1 and is
/// uncorrelated with those neighbours.
struct Innovations {
  Matrix coefficients;  // One per neighbour, and last the query's own.
  Matrix features;      // The same combination of the features.
};

/// Costs about count^2 operations per query and feature. Throws NotPositiveDefinite if the ridges
/// are too small for the rounding.
Innovations innovations(const Kernel& kernel, const Observations& known,
                        const Observations& queries, const Eigen::Ref<const Positions>& neighbours);

}  // namespace koksma
