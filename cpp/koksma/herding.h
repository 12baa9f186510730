#pragma once

#include "koksma/kernel.h"

namespace koksma {

/// Approximates f by the mean of signed translates at the candidates. Each step adds the one that
/// leaves the least kernel distance. Cost: one kernel value per candidate and step.
class Herding {
 public:
  /// `values` is f at the candidates, `diagonal` is K(x, x) there, and `square` is |f|^2.
  Herding(const Kernel& kernel, const Points& candidates, const VectorView& values,
          const VectorView& diagonal, double square);

  /// Takes steps until there are `count`, or one has brought `squared_distance` within `goal`.
  /// Returns the number taken in all.
  Index grow(Index count, double goal);

  const std::vector<Index>& chosen() const { return chosen_; }
  const std::vector<double>& signs() const { return signs_; }
  /// From f to the mean so far, without an allowance for rounding.
  double squared_distance() const;

 private:
  struct Choice {
    double cost;
    Index candidate;
  };
  Choice update(Range panels);

  Kernel kernel_;
  Index count_;
  /// After k steps, `pulls_` holds (k + 1) f less the sum of the translates.
  Panels points_, values_, diagonal_, pulls_;
  double square_;
  /// The squared norm of k f less that sum, and its product with f.
  double gap_square_ = 0, gap_overlap_ = 0;
  std::vector<Index> chosen_;
  std::vector<double> signs_;
};

}  // namespace koksma
