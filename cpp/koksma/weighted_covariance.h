// The matrix whose top eigenvalue a certificate has to bound.
#pragma once

#include <optional>

#include "koksma/kernel.h"

namespace koksma {

/// S = W (K - A A' + B B') W, where W is diagonal and K is the kernel's matrix on the points, or
/// zero without a kernel. A and B have one row per point. Immutable, so threads may share it.
class WeightedCovariance {
 public:
  WeightedCovariance(const std::optional<Kernel>& kernel, const Points& points, const MatrixView& a,
                     const MatrixView& b, const VectorView& weights);

  double largest_diagonal() const;

  /// S x, on the calling thread.
  Vector times(const VectorView& x) const;

  /// x' (shift I - S)^-1 x, by a Cholesky factorization. Throws NotPositiveDefinite.
  double shifted_form(double shift, const VectorView& x) const;

 private:
  Vector padded(const VectorView& x) const;

  Index size_;
  Panels lower_;
};

}  // namespace koksma
