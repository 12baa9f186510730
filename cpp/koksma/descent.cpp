#include "koksma/descent.h"

#include <Eigen/Cholesky>
#include <cmath>
#include <deque>

namespace koksma {
namespace {

constexpr int kMostSteps = 60;
constexpr double kLongestStep = 4, kLeastDamping = 0.3;
constexpr std::size_t kRememberedSteps = 3;
/// The least gain that is worth a step in the last round, and in the others.
constexpr double kTolerance = 0.5, kEarlyTolerance = 1.5;
/// A start this close to the goal makes the later ones needless.
constexpr double kCloseToGoal = 12;
/// With this many sites, a short last step is taken on the word of the quadratic model.
constexpr Index kSitesToTrust = 600;

/// The noise of the gradient costs at most about parameters / (2 probes) units of log likelihood.
/// With more sites, probes are cheap beside the factorization.
Index probes_for(Index sites, Index parameters) {
  constexpr Index kGroup = 24;  // Whole panels at every instruction set.
  const Index groups = std::max(divide_up(parameters, kGroup), std::min<Index>(sites / 400 + 1, 4));
  return std::min(kGroup * groups, sites);
}

/// Minimizes the quadratic model with down <= step <= up, holding each bound once it is hit.
Vector newton_step(const Vector& gradient, Matrix curvature, const Vector& down, const Vector& up,
                   double damping) {
  // On a plateau the curvature vanishes faster than the slope. This term caps such steps.
  curvature.diagonal().array() += damping * gradient.array().abs() + 1e-3;
  Vector step = Vector::Zero(gradient.size());
  std::vector<Index> free;
  for (Index k = 0; k < step.size(); ++k) {
    if (gradient[k] > 0 ? down[k] < 0 : up[k] > 0) free.push_back(k);
  }
  while (!free.empty()) {
    step(free).setZero();
    const Vector pull = -gradient - curvature * step;
    step(free) = Vector(Matrix(curvature(free, free)).ldlt().solve(Vector(pull(free))));
    if (!std::erase_if(free, [&](Index k) { return step[k] < down[k] || step[k] > up[k]; })) break;
    step = step.cwiseMax(down).cwiseMin(up);
  }
  if (gradient.dot(step) < 0) return step;
  return (-gradient.cwiseQuotient(curvature.diagonal())).cwiseMax(down).cwiseMin(up);
}

/// Corrects the curvature along one step, by Powell's damped BFGS formula.
void update_along(Matrix& curvature, const Vector& step, Vector change) {
  const Vector pushed = curvature * step;
  const double modelled = step.dot(pushed), seen = step.dot(change);
  if (modelled < 1e-6) return;
  if (seen < 0.2 * modelled)
    change = pushed + (change - pushed) * (0.8 * modelled / (modelled - seen));
  curvature += change * (change / step.dot(change)).transpose();
  curvature -= pushed * (pushed / modelled).transpose();
}

/// Shortens a step that overshoots and lengthens one that falls short. `at` takes its length.
std::pair<Likelihood, double> search_line(const std::function<Likelihood(double)>& at, double value,
                                          double slope, double negligible) {
  double length = 1;
  Likelihood trial = at(length);
  while (!(trial.value() < value) && -slope * length > negligible / 2) {
    const double rise = trial.value() - value - slope * length;
    length *= std::max(0.1, -slope * length / (2 * rise));
    trial = at(length);
  }
  while (1 <= length && length < 8 &&
         value - trial.value() > std::max(-0.75 * slope * length, negligible)) {
    Likelihood further = at(2 * length);
    if (!(further.value() < trial.value())) break;
    trial = std::move(further);
    length *= 2;
  }
  return {std::move(trial), length};
}

}  // namespace

Optimum descend(const TuningProblem& problem, double nu, const MatrixView& starts,
                const VectorView& lower, const VectorView& upper, double goal, bool is_last) {
  const auto clipped = [&](const Vector& at) -> Vector {
    return at.cwiseMax(lower).cwiseMin(upper);
  };
  const auto evaluate = [&](const Vector& at) { return Likelihood(problem, nu, clipped(at)); };
  Likelihood point = evaluate(starts.row(0));
  for (Index i = 1; i < starts.rows(); ++i) {
    if (std::isfinite(goal) && point.value() < goal + kCloseToGoal) break;
    Likelihood other = evaluate(starts.row(i));
    if (other.value() < point.value()) point = std::move(other);
  }

  const Index sites = problem.points.rows(), size = lower.size();
  Matrix information = Matrix::Identity(size, size);
  std::deque<std::pair<Vector, Vector>> secants;  // A step, and the change of the gradient.
  const double tolerance = is_last ? kTolerance : kEarlyTolerance;
  bool is_smoothing = false;
  double damping = kLeastDamping, gain = 0;
  for (int steps = 0; steps < kMostSteps && std::isfinite(point.value()); ++steps) {
    const Vector here = point.parameters();
    Likelihood::Slopes slopes = point.slopes(probes_for(sites, size));
    information = slopes.curvature;
    if (steps > 0) secants.back().second += slopes.gradient;
    for (const auto& [moved, change] : secants) update_along(slopes.curvature, moved, change);
    const Vector step =
        newton_step(slopes.gradient, slopes.curvature, (lower - here).cwiseMax(-kLongestStep),
                    (upper - here).cwiseMin(kLongestStep), damping);
    const double slope = slopes.gradient.dot(step), promise = -slope / 2;
    const Matrix residuals = point.residuals();
    is_smoothing = 2 * slopes.freedom < residuals.size() &&
                   residuals.rowwise().norm().minCoeff() > 0.02 * std::sqrt(sites);
    // A gain of g changes the error by about g over the fit's degrees of freedom. Where the
    // residuals are mostly noise, half a unit per parameter is only chance.
    const double negligible =
        std::max({tolerance, 0.005 * slopes.freedom, is_smoothing * 0.15 * size});
    if (!(promise > negligible / 4) || point.value() - 3 * std::max(-slope, gain) > goal) break;

    // Without noise the likelihood is far from quadratic, so every step is checked.
    const bool is_noisy = (here - lower).tail(problem.outputs.size()).minCoeff() > 3;
    const bool is_short = promise < 3 * negligible && step.cwiseAbs().maxCoeff() < 0.7;
    if (is_last && sites >= kSitesToTrust && is_noisy && is_short) {
      return {clipped(here + step), point.value() - promise, information, residuals, is_smoothing};
    }

    auto [trial, length] = search_line([&](double share) { return evaluate(here + share * step); },
                                       point.value(), slope, negligible);
    if (!(trial.value() < point.value())) break;
    gain = point.value() - trial.value();
    damping = length < 1 ? std::min(damping * 2, 2.0) : std::max(damping / 2, kLeastDamping);
    secants.emplace_back(trial.parameters() - here, -slopes.gradient);
    if (secants.size() > kRememberedSteps) secants.pop_front();
    point = std::move(trial);
    if (std::max(gain, promise * std::min(length, 1.0)) < negligible) break;
  }
  return {point.parameters(), point.value(), information, point.residuals(), is_smoothing};
}

}  // namespace koksma
