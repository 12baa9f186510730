// The kernels of the named discrepancies, with the distribution that they are integrated against.
#pragma once

#include <vector>

#include "koksma/double_double.h"
#include "koksma/pair_kernels.h"

namespace koksma {

/// Coordinates in the unit cube, one row per axis, in any layout.
using UnitAxes = Eigen::Ref<const Matrix, 0, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

/// A distribution on [0, 1].
struct AxisLaw {
  double mean, variance;
  /// The integral of its distribution function, for `evaluate_piecewise`. Empty if it is uniform.
  Vector breaks;
  Matrix integral;
};

/// The product over the axes of own(x) + own(z) + linear |x - z| + quadratic (x - z)^2, where
/// own(x) = constant + kink |x - anchor|. The axes are independent.
class CubeKernel {
 public:
  /// Each row of `factors` holds an axis's constant, kink, anchor, linear and quadratic.
  /// `anchored` requires linear = -kink, no quadratic, and a constant of 1/2, or of 0 at anchor 1.
  CubeKernel(const MatrixView& factors, bool anchored, std::vector<AxisLaw> laws);

  const PairKernel& pair() const { return pair_; }
  /// The mean of own(x) on each axis.
  const Vector& own_means() const { return own_means_; }

  /// The columns that pair() reads, one row per point, and a factor for each point's weight.
  std::pair<Matrix, Vector> encode(const UnitAxes& unit) const;
  /// K(x, x) at each point.
  Vector diagonal(const UnitAxes& unit) const;
  /// The mean of K(x, .) at each point.
  Vector means(const UnitAxes& unit) const;
  /// The factors of those means, one row per axis.
  Matrix axis_means(const UnitAxes& unit) const;

  /// The squared discrepancy less the double mean of K. Requires a point, and a weight for each.
  DoubleDouble point_terms(const UnitAxes& unit, const VectorView& weights) const;

 private:
  struct Factor {
    double constant, kink, anchor, linear, quadratic;
  };
  static constexpr Index kChunk = 256;
  using Chunk = Eigen::Array<double, Eigen::Dynamic, 1, 0, kChunk>;

  /// Calls visit(j, first, x) for chunks x of axis j from point `first` on, with j rising.
  template <class Visit>
  void each_chunk(const UnitAxes& unit, Visit visit) const;
  Chunk own(Index j, const Chunk& x) const;
  /// The mean of |x - z| over z.
  Chunk distance(Index j, const Chunk& x) const;
  Chunk axis_mean(Index j, const Chunk& x) const;

  std::vector<Factor> factors_;
  std::vector<AxisLaw> laws_;
  PairKernel pair_;
  Vector own_means_;
};

}  // namespace koksma
