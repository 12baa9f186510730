// The kernel operations that solvers are written on. The product with vectors is in expansion.h.
#pragma once

#include "koksma/forms.h"
#include "koksma/warp.h"

namespace koksma {

/// Columns in a tile of kernel values. The exponential needs the other registers.
inline constexpr int kKernelTile = 3;

/// A form, with a map and a scale for each axis. `Points` are in the user's units, and `Panels`
/// hold points that went through `mapped`. For atoms that are no kernel, the centers z have more
/// columns than the points x.
class Kernel {
 public:
  /// The Matérn kernel of smoothness `nu`, or its product over the axes. An infinite `nu` gives the
  /// Gaussian. Requires positive lengths; an infinite one ignores its axis. `warps` is empty, or
  /// has the row (low, high, strength) for each axis.
  static Kernel matern(double nu, bool product, const VectorView& lengths, const MatrixView& warps);
  /// `slopes` are the importances over the widths of the axes.
  static Kernel anchored(const VectorView& anchors, const VectorView& slopes, double height);
  static Kernel wide_gaussians(const VectorView& lengths);
  static Kernel sigmoids(Index dimension);

  Index dimension() const { return scales_.size(); }
  const Form& form() const { return form_; }
  const Vector& scales() const { return scales_; }

  double mapped(Index j, double x) const {
    return (warps_.empty() ? x : warps_[j](x)) - origin_[j];
  }
  Matrix mapped(const Points& points) const;
  Matrix unmapped(const Points& points) const;
  /// The derivative of `mapped` in each coordinate.
  Matrix map_slopes(const Points& points) const;

  /// The derivative of `mapped` in the strength of that axis's warp.
  double warp_tangent(Index j, double x) const { return warps_.at(j).tangent(x); }

  /// Writes the values between the panel at `a` and `count` points of the panel at `b` to `out`,
  /// column by column. Points are subtracted before they are scaled, so the values are accurate
  /// wherever the points lie. Requires a multiple of kKernelTile.
  void fill_columns(const double* a, const double* b, int count, double* out) const;

  /// The same for panel p of `x` and the first `z_panels` panels of `z`.
  void fill_panel(const Panels& x, Index p, const Panels& z, Index z_panels, double* out) const;

  /// Writes K(x_i, z_l) to out(i, l).
  void fill_matrix(const Points& x, const Points& z, Eigen::Ref<Matrix> out) const;

  /// Row i is the gradient at x_i of the sum of weights(i, l) K(., z_l), or of K^2 if `squared`.
  /// A single row of weights serves every x_i.
  Matrix weighted_gradients(const Points& x, const Points& z, const MatrixView& weights,
                            bool squared) const;

 private:
  Kernel(Form form, Vector scales)
      : form_(std::move(form)), scales_(std::move(scales)), origin_(Vector::Zero(scales_.size())) {}

  template <class Map>
  Matrix each_coordinate(const Points& points, Map map) const;

  Form form_;
  Vector scales_, origin_;
  std::vector<Warp> warps_;
};

}  // namespace koksma
