#pragma once

#include <optional>

#include "koksma/kernel.h"

namespace koksma {

/// The functions offsets[k] + sum_i weights(i, k) K(x, centers_i): a kernel matrix times vectors,
/// without the matrix. Immutable, so any number of threads may evaluate it at once.
///
/// For radial kernels, points are shifted to the median of the centers and scaled before they are
/// subtracted. That saves a third of the arithmetic and moves each point by one rounding. If all
/// centers are within a few lengths of the median, distances come from inner products, which saves
/// another third and costs a few more roundings.
class Expansion {
 public:
  /// Requires one row of `weights` per center, and one offset per column of `weights`.
  /// Values are clipped to `range`.
  Expansion(const Kernel& kernel, const Points& centers, const MatrixView& weights,
            const VectorView& offsets, std::pair<double, double> range);

  Index dimension() const { return kernel_.dimension(); }
  Index outputs() const { return weights_.columns(); }
  /// Whether distances come from inner products.
  bool by_products() const { return center_squares_.has_value(); }

  /// Writes one row of `out` per point. Requires finite points, and `out` without gaps.
  void evaluate(const Points& points, Eigen::Ref<Matrix> out) const;

  /// Writes outputs() values for one finite point, to the last bit those of `evaluate`. Stays on
  /// the calling thread, and allocates only when that thread first meets a very wide model.
  void evaluate_one(const double* point, double* out) const;

 private:
  struct Queries;

  /// Evaluates `count` points, `stride` doubles apart, in tiles of Q. Requires one point if Q is 1,
  /// and otherwise whole panels, up to a block.
  template <int Q>
  void evaluate_group(const double* points, Index stride, Index count, double* out) const;
  /// These write a Column for each query, for one panel of centers after another.
  template <int Q, bool ByProducts>
  void fill_distances(Range panels, const Queries& queries, double* out) const;
  template <int Q>
  void fill_values(Range panels, const Queries& queries, double* out) const;
  template <int Q>
  void add_terms(Range panels, const double* values, Index count, double* sums) const;

  Kernel kernel_;
  /// For radial kernels, the median and the scales; otherwise zeros and ones.
  Vector origin_, scales_, offsets_;
  std::pair<double, double> range_;
  Panels centers_, weights_;
  /// The squared norm of each scaled center, if distances come from inner products.
  std::optional<Panels> center_squares_;
};

}  // namespace koksma
