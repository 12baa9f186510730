// A damped Newton descent of the likelihood, within bounds. General bounded optimizers either
// cannot use the cheap curvature that comes with each gradient, or need several times as many
// steps.
#pragma once

#include "koksma/likelihood.h"

namespace koksma {

/// Where a descent ended.
struct Optimum {
  Vector parameters;
  double value;
  /// These come from the last point where they were computed, at most a short step away.
  Matrix curvature, residuals;
  /// Whether the fits average over a clear noise, and are far from interpolating.
  bool is_smoothing;
};

/// Descends until the gains are negligible or the value `goal` is out of reach. `starts` are tried
/// row by row until one is near a finite goal, and the best is taken. All points are clipped to
/// `lower` and `upper`. `is_last` says that no round on more sites will start from the result.
Optimum descend(const TuningProblem& problem, double nu, const MatrixView& starts,
                const VectorView& lower, const VectorView& upper, double goal, bool is_last);

}  // namespace koksma
