// The low-rank kernel that some centers span, and sums over rows that need no matrix of all rows.
// Results do not depend on the number of threads.
#pragma once

#include "koksma/cholesky.h"
#include "koksma/kernel.h"

namespace koksma {

/// The features phi(x) = L^-1 k(x), where k(x) is the kernel between x and the m centers, and
/// L L' is their Gram matrix plus `jitter` on its diagonal. K(x, z) - phi(x)' phi(z) is a positive
/// semi-definite kernel. Immutable, so threads may share it.
class NystromBasis {
 public:
  /// Costs m^3 / 3 operations. Throws NotPositiveDefinite if the jitter is too small.
  NystromBasis(const Kernel& kernel, const Points& centers, double jitter);

  /// One row per point, in m^2 operations each.
  Matrix features(const Points& points) const;

  /// L^-1 times each row: sums of k(x) become the same sums of phi(x).
  Matrix whiten(const MatrixView& rows) const;

  /// L'^-1 times each row: weights of the features become weights of the centers.
  Matrix center_weights(const MatrixView& rows) const;

  /// The sum over the rows of weights[i] t t', where t = (phi(points[i]), 1, values[i]).
  /// Costs 2 m^2 operations per row, and memory that does not depend on the rows. Features are
  /// formed before they are multiplied, so the centers' condition number is not squared.
  Matrix summarize(const Points& points, const MatrixView& values, const VectorView& weights) const;

 private:
  /// The features of at most kBlock points, then `spare` unset columns, on the calling thread.
  Panels block_features(const Points& points, Index spare) const;

  Kernel kernel_;
  Index rank_;
  Panels centers_;
  Cholesky factor_;
};

/// A' A, in half the operations of a general product.
Matrix gram(const MatrixView& a);

/// Replaces a symmetric matrix by itself less A A', plus v v'. Only its lower triangle is read.
void subtract_row_products(Eigen::Ref<Matrix> matrix, const MatrixView& a, const VectorView& v);

/// Row k of `functions` holds the weights of the m centers and then a constant. With r the values
/// of column k less that function, row k of the result is the sum over the points of
/// weights(i, k) r (k(x), 1, r). Each kernel value is computed once, and used twice.
Matrix residual_sums(const Kernel& kernel, const Points& centers, const MatrixView& functions,
                     const Points& points, const MatrixView& values, const MatrixView& weights);

}  // namespace koksma
