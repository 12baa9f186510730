// Kernels in double-double, for sums of translates whose weights cancel.
#pragma once

#include "koksma/extended_profile.h"

namespace koksma {

/// The high and the low parts of a matrix of double-doubles.
using ExtendedMatrix = std::pair<Matrix, Matrix>;

/// The counterpart of `Kernel`. All points have been through Kernel::mapped, and lie within 1e100
/// lengths of the origin. Weights are below 1e100. Results do not depend on the number of threads.
class ExtendedKernel {
 public:
  static ExtendedKernel matern(double nu, bool product, const VectorView& lengths);
  static ExtendedKernel anchored(const VectorView& slopes, double height);

  Index dimension() const { return powers_.size(); }
  /// Bounds the error of a value, as a share of the root of K(x, x) K(z, z).
  double error() const;
  /// The rough cost of a value.
  double cycles() const;

  /// Scales the points for `values`, without rounding.
  Panels panels(const Points& points) const { return Panels(points * powers_.asDiagonal()); }
  /// The kernel between the panel at `a` and the point at `b`, in another panel.
  ExtendedColumn values(const double* a, const double* b) const;

  /// K(queries, centers) times `weights`.
  ExtendedMatrix sums(const Points& centers, const MatrixView& weights,
                      const Points& queries) const;

  /// Row i is the gradient of that sum at query i, rounded. Requires a Matérn kernel.
  Matrix gradients(const Points& centers, const VectorView& weights, const Points& queries) const;

  /// For each column, the sum of w_i w_l K(x_i, x_l) over the pairs whose lesser index is in
  /// `rows`. Each term meets at most 2 n + 100 roundings. Requires rows.begin to be a multiple of
  /// kBlock.
  ExtendedMatrix pair_sums(const Points& centers, const MatrixView& weights, Range rows) const;

 private:
  enum class Shape { radial, product, anchored };

  explicit ExtendedKernel(Shape shape, Index dimension)
      : shape_(shape), powers_(Vector::Ones(dimension)) {}

  ExtendedColumn axis_square(const double* a, const double* b, Index j) const;
  ExtendedColumn squared_distances(const double* a, const double* b) const;
  /// Adds the weighted values of the centers in `range` to one total per column of `weights`.
  void add_values(const double* a, const Panels& centers, const MatrixView& weights, Range range,
                  ExtendedColumn* totals) const;

  Shape shape_;
  std::shared_ptr<const ExtendedProfile> profile_;
  /// 1 / length^2 is power^2 times rate. The anchored kernel keeps its slopes in the rates.
  Vector powers_;
  std::vector<DoubleDouble> rates_;
  double height_ = 1;
};

inline DoubleDouble entry(const ExtendedColumn& column, int i) {
  return {column.high[i], column.low[i]};
}

}  // namespace koksma
