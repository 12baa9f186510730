// The marginal likelihood of a kernel's parameters and of each output's noise.
//
// An output is modelled as a constant with a flat prior, plus a Gaussian process of covariance
// s^2 K, plus noise of variance s^2 lambda v at a site whose relative variance is v. The parameters
// are the log lengths, the strengths of any warps, and each output's log lambda.
#pragma once

#include <optional>

#include "koksma/tikhonov.h"

namespace koksma {

/// One output's standardized values.
struct TunedOutput {
  /// The mean at each site, and its v.
  Vector means, variances;
  /// The sum of squares of the replicates about their means, and its degrees of freedom.
  double scatter, repeats;
  /// The known noise, which ties s^2 to lambda. Without it, s^2 takes its most likely value up to
  /// `largest_signal`.
  std::optional<double> noise;
  double largest_signal;
};

/// Sites, and what is to be tuned on them.
struct TuningProblem {
  Matrix points;
  std::vector<TunedOutput> outputs;
  bool offset;
  /// The floor under each lambda v.
  double smallest_ridge;
  /// A kernel that is not to be tuned. Otherwise it is a Matérn kernel, or a product of them.
  std::optional<Kernel> kernel;
  bool is_product;
  /// The lowest and highest value of each axis, and the axes that have a warp.
  Matrix ends;
  std::vector<Index> warped;

  Index lengths() const { return kernel ? 0 : points.cols(); }
  Index kernel_parameters() const { return lengths() + std::ssize(warped); }
};

/// The negative log likelihood at one set of parameters, up to a constant.
class Likelihood {
 public:
  struct Slopes {
    Vector gradient;
    /// The average information, in place of the Hessian.
    Matrix curvature;
    /// The effective number of parameters of the fits.
    double freedom;
  };

  /// Factorizes once per output. `problem` must outlive the result.
  Likelihood(const TuningProblem& problem, double nu, Vector parameters);

  const Vector& parameters() const { return parameters_; }
  /// Infinite if a factorization failed. The other methods require a finite value.
  double value() const { return value_; }

  /// The gradient is estimated from `probes` vectors, as in TikhonovSystem::derivatives.
  Slopes slopes(Index probes) const;

  /// One row per output.
  Matrix residuals() const;
  /// The root mean square for each output. Costs as much as the factorizations.
  Vector leave_one_out_errors() const;

 private:
  class Output {
   public:
    Output(const TuningProblem& problem, const Kernel& kernel, const TunedOutput& observations,
           double log_ratio);
    /// Along the tangents, and last along this output's log lambda.
    Slopes slopes(const Tangents& tangents, Index probes) const;
    Vector residuals() const { return ridge_.cwiseProduct(solution_.weights); }
    double leave_one_out_error() const;
    double value() const { return value_; }

   private:
    Vector ridge_, ridge_change_;
    TikhonovSystem system_;
    TikhonovSystem::Solution solution_;
    double repeats_, scatter_, freedom_, squares_, signal_, value_;
    bool is_tied_, is_profiled_;
  };

  const TuningProblem* problem_;
  Vector parameters_;
  Kernel kernel_;
  std::vector<Output> outputs_;
  double value_ = 0;
};

}  // namespace koksma
