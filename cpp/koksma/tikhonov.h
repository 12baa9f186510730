#pragma once

#include <optional>

#include "koksma/cholesky.h"
#include "koksma/gram_derivatives.h"
#include "koksma/kernel.h"

namespace koksma {

/// Factorizes the Gram matrix of mapped points plus a diagonal ridge, with one entry per point.
/// `known` may hold the factor's first panels.
Cholesky factorize_gram(const Kernel& kernel, const Panels& points, const VectorView& ridge,
                        const Cholesky* known = nullptr, Index known_panels = 0);

/// The lower triangle of a symmetric matrix, in the form that `Cholesky` takes.
Panels lower_triangle(const MatrixView& matrix);

/// The factorized system A c + b 1 = y, sum(c) = 0 of Tikhonov regularization, where A is the Gram
/// matrix plus a diagonal ridge. Without an offset, b = 0 and the sum is free.
/// P stands for the matrix that takes y to c. Immutable, so threads may share it.
class TikhonovSystem {
 public:
  struct Solution {
    Vector weights;    // c
    double offset;     // b
    double quadratic;  // y' P y
  };

  /// Derivatives along the kernel's tangents and, last, along a given change of the ridge.
  struct Derivatives {
    Vector log_determinant;  // trace(P dA)
    Vector quadratic;        // -c' dA c
    Matrix information;      // (dA c)' P (dA c), for each pair of parameters
  };

  /// The posterior covariance of two queries is their kernel value, less the product of their rows
  /// of `white`, plus that of their entries of `offset_share`.
  struct Explained {
    Matrix white;
    Vector offset_share;
  };

  /// Costs n^3 / 3 operations and 4 n^2 bytes. Requires at least one point, and one ridge entry
  /// for each. Throws NotPositiveDefinite if the ridge is too small for the rounding.
  /// If `earlier` is the system of the first points, its factor is reused, and each panel of new
  /// rows costs O(n^2).
  TikhonovSystem(const Kernel& kernel, const Points& points, const VectorView& ridge, bool offset,
                 const TikhonovSystem* earlier);

  /// For observations that are not values at points: A is given, and `constant` takes the place of
  /// the ones, or is zero. Such a system has no `variance` or `derivatives`.
  TikhonovSystem(const MatrixView& matrix, const VectorView& constant);

  Solution solve(const VectorView& values) const;

  /// log det A, plus log(1' A^-1 1) if there is an offset.
  double log_determinant() const;

  /// The diagonal of P. The leave-one-out residual of point i is c_i / P_ii.
  Vector precision_diagonal() const;

  /// The posterior variance of the function at each query, given its prior variance. It
  /// includes the uncertainty of the offset, and is never negative.
  Vector variance(const Points& queries, const VectorView& prior) const;

  /// `cross` holds the kernel between each query and the points.
  Explained explained(const MatrixView& cross) const;

  /// For each query, the weights that its prediction gives to the values at the points.
  Matrix prediction_weights(const MatrixView& cross) const;

  /// `weights` come from `solve`. The traces are estimated from `probes` vectors, in 2 n^2
  /// operations each, and are exact if there are as many as points. The variance of an estimate is
  /// about 1 / probes of that which the randomness of y gives to the likelihood's gradient.
  Derivatives derivatives(const VectorView& weights, const VectorView& ridge_change,
                          const Tangents& tangents, Index probes) const;

 private:
  Vector padded(const VectorView& vector) const;

  /// A matrix Z with one column per probe, such that Z Z' estimates P.
  Panels precision_root(Index probes) const;

  void set_constant(const VectorView& constant);

  std::optional<Kernel> kernel_;
  Index size_;
  Panels points_;
  Cholesky factor_;
  /// With beta = 1' A^-1 1: 1 / sqrt(beta), and that times L^-1 1. Both are zero without an offset.
  double offset_deviation_ = 0;
  Vector offset_direction_;
};

}  // namespace koksma
