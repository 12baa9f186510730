#include "koksma/likelihood.h"

#include <cmath>

namespace koksma {
namespace {

/// Of the Gaussian prior on a warp's strength.
constexpr double kWarpVariance = 16;

Kernel kernel_at(const TuningProblem& problem, double nu, const Vector& parameters) {
  if (problem.kernel) return *problem.kernel;
  const Index d = problem.lengths();
  Matrix warps = Matrix::Zero(problem.warped.empty() ? 0 : d, 3);
  for (Index k = d; const Index axis : problem.warped) {
    warps.row(axis) << problem.ends(axis, 0), problem.ends(axis, 1), parameters[k++];
  }
  return Kernel::matern(nu, problem.is_product, parameters.head(d).array().exp().matrix(), warps);
}

}  // namespace

Likelihood::Output::Output(const TuningProblem& problem, const Kernel& kernel,
                           const TunedOutput& observations, double log_ratio)
    : ridge_((std::exp(log_ratio) * observations.variances).cwiseMax(problem.smallest_ridge)),
      ridge_change_(std::exp(log_ratio) * observations.variances),
      system_(kernel, problem.points, ridge_, problem.offset, nullptr),
      solution_(system_.solve(observations.means)),
      repeats_(observations.repeats),
      scatter_(observations.scatter / std::exp(log_ratio)),
      freedom_(std::max(ridge_.size() - problem.offset + repeats_, 1.0)),
      squares_(solution_.quadratic + scatter_ + 1e-100),
      is_tied_(observations.noise.has_value()) {
  for (double& change : ridge_change_) change *= change >= problem.smallest_ridge * (1 - 1e-9);
  const double most_likely = squares_ / freedom_;
  signal_ = is_tied_ ? std::pow(*observations.noise, 2) / std::exp(log_ratio)
                     : std::min(most_likely, observations.largest_signal);
  is_profiled_ = signal_ == most_likely;
  value_ = (system_.log_determinant() + repeats_ * log_ratio + freedom_ * std::log(signal_) +
            squares_ / signal_) /
           2;
}

Likelihood::Slopes Likelihood::Output::slopes(const Tangents& tangents, Index probes) const {
  auto [traces, squares_slope, information] =
      system_.derivatives(solution_.weights, ridge_change_, tangents, probes);
  const Index last = tangents.count();
  squares_slope[last] -= scatter_;
  information(last, last) += scatter_;
  Vector gradient = traces + squares_slope / signal_;
  gradient[last] += repeats_;
  if (is_tied_) {  // log s^2 falls as log lambda rises.
    gradient[last] += squares_ / signal_ - freedom_;
    information.row(last) += squares_slope;
    information.col(last) += squares_slope;
    information(last, last) += squares_;
  } else if (is_profiled_) {
    information -= squares_slope * (squares_slope / squares_).transpose();
  }
  return {gradient / 2, information / (2 * signal_), ridge_.size() - traces[last]};
}

double Likelihood::Output::leave_one_out_error() const {
  const Vector errors = solution_.weights.cwiseQuotient(system_.precision_diagonal());
  return std::sqrt(errors.squaredNorm() / errors.size()) + 1e-100;
}

Likelihood::Likelihood(const TuningProblem& problem, double nu, Vector parameters)
    : problem_(&problem),
      parameters_(std::move(parameters)),
      kernel_(kernel_at(problem, nu, parameters_)) {
  const auto strengths = parameters_.segment(problem.lengths(), problem.warped.size());
  value_ = strengths.squaredNorm() / (2 * kWarpVariance);
  try {
    for (Index k = problem.kernel_parameters(); const TunedOutput& observations : problem.outputs) {
      value_ += outputs_.emplace_back(problem, kernel_, observations, parameters_[k++]).value();
    }
  } catch (const NotPositiveDefinite&) {
    outputs_.clear();
    value_ = INFINITY;
  }
}

Likelihood::Slopes Likelihood::slopes(Index probes) const {
  const Tangents tangents(kernel_, problem_->points, problem_->lengths(), problem_->warped);
  const Index d = tangents.count(), size = parameters_.size();
  Slopes total{Vector::Zero(size), Matrix::Zero(size, size), 0};
  for (Index k = d; const Output& output : outputs_) {
    const Slopes own = output.slopes(tangents, probes);
    total.gradient.head(d) += own.gradient.head(d);
    total.gradient[k] = own.gradient[d];
    total.curvature.topLeftCorner(d, d) += own.curvature.topLeftCorner(d, d);
    total.curvature.row(k).head(d) = total.curvature.col(k).head(d) = own.curvature.col(d).head(d);
    total.curvature(k, k) = own.curvature(d, d);
    total.freedom += own.freedom;
    ++k;
  }
  for (Index k = tangents.lengths; k < d; ++k) {
    total.gradient[k] += parameters_[k] / kWarpVariance;
    total.curvature(k, k) += 1 / kWarpVariance;
  }
  return total;
}

Matrix Likelihood::residuals() const {
  Matrix result(outputs_.size(), problem_->points.rows());
  for (Index k = 0; k < result.rows(); ++k) result.row(k) = outputs_[k].residuals();
  return result;
}

Vector Likelihood::leave_one_out_errors() const {
  Vector result(outputs_.size());
  for (Index k = 0; k < result.size(); ++k) result[k] = outputs_[k].leave_one_out_error();
  return result;
}

}  // namespace koksma
