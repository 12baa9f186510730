// Tests residuals for spatial autocorrelation, which independent noise does not have.
#pragma once

#include <optional>
#include <vector>

#include "koksma/types.h"

namespace koksma {

/// Significant correlation between the residuals of nearby points.
struct Autocorrelation {
  /// The z-score in the subset of axes, and within the radius, where it is largest.
  double z_score;
  /// That radius along each axis of that subset, in the units of the points. Zero for other axes.
  Vector radii;
  /// A lower confidence limit on the correlation, maximized over all subsets and radii. It
  /// estimates the fraction of the residual variance that is a function of the points.
  double correlation;
};

/// Returns one entry per row of `residuals`, which is empty unless a z-score exceeds `min_z_score`.
/// An oscillation near the sampling limit shows only as a negative correlation at half its period.
/// Smoothing induces a weaker one, so its magnitude must be at least `min_anticorrelation`.
///
/// Method: each axis is mapped to [0, 1] linearly, or if it is skewed by its distribution function.
/// For each
///   subset of axes, the points are sorted along the Z-order curve, and each is paired with its
///   next few successors. Products of paired residuals are summed within each of many radii. Under
///   independence these products are uncorrelated, so their squares sum to the variance.
/// Cost: O(n) per subset and row of `residuals`.
/// Requires: points in random order, one column of `residuals` per point, residuals whose fourth
///   powers do not overflow, and subsets of 1 to 16 axes.
std::vector<std::optional<Autocorrelation>> find_autocorrelation(
    const Points& points, const MatrixView& residuals,
    const std::vector<std::vector<Index>>& axis_subsets, double min_z_score,
    double min_anticorrelation);

}  // namespace koksma
