// Orthogonal greedy approximation of functions in a kernel's space, by translates.
#pragma once

#include "koksma/extended_kernel.h"
#include "koksma/kernel.h"

namespace koksma {

/// The translates at some of the candidates, made orthonormal one after another: a pivoted Cholesky
/// factorization of their matrix plus `ridge` times the identity. `AnyKernel` is Kernel or
/// ExtendedKernel, and sets the precision.
///
/// The loss of an output is |f - g|^2 + ridge |weights|^2, for the best g in the span.
/// Cost: m n^2 / 2 operations and m n numbers, for n of m candidates.
template <class AnyKernel>
class NewtonBasis {
 public:
  /// `values` has a row per candidate, and `squares` one row of squared norms. Each has a column
  /// per output.
  NewtonBasis(const AnyKernel& kernel, const Points& candidates, const ExtendedMatrix& values,
              const ExtendedMatrix& squares, double ridge);

  /// Takes the first `count` candidates, in order. Requires an empty basis.
  void take_first(Index count);

  /// Takes candidates until there are `count`, or every loss is within its goal, or none helps.
  /// Each is about the one that most lowers the sum of the losses times `importances`.
  void grow(Index count, const VectorView& goals, const VectorView& importances);

  const std::vector<Index>& chosen() const { return chosen_; }
  /// Row n holds the losses with the first n chosen candidates.
  Matrix losses() const;
  /// The best weights for the first `count` chosen candidates.
  Matrix weights(Index count) const;

 private:
  static constexpr bool kExtended = std::is_same_v<AnyKernel, ExtendedKernel>;
  using Number = std::conditional_t<kExtended, DoubleDouble, double>;
  using Numbers = std::conditional_t<kExtended, ExtendedColumn, Column>;

  /// The state of one panel of candidates, which may lag behind the basis.
  struct Group {
    std::vector<Numbers> basis_values, residuals;
    /// The squared distance of each translate from the span.
    Numbers powers;
    std::array<bool, kPanel> taken{};
    double score = 0;
    int best = 0;
  };
  struct Pivot {
    std::vector<Number> basis_values, coefficients;
    Number inverse_length;
  };

  Index size() const { return std::ssize(chosen_); }
  Numbers kernel_values(Index group, Index candidate) const;
  /// Requires the candidate's group to be up to date.
  void take(Index candidate);
  template <int Q>
  void advance(Index group);
  void update(Index group);
  void update_all(const std::vector<Index>& groups);
  bool meets(const VectorView& goals) const;

  AnyKernel kernel_;
  Panels points_;
  double ridge_;
  Vector importances_;
  std::vector<Group> groups_;
  std::vector<Index> chosen_;
  std::vector<Pivot> pivots_;
  std::vector<Number> current_losses_;
  std::vector<double> loss_history_;
};

extern template class NewtonBasis<Kernel>;
extern template class NewtonBasis<ExtendedKernel>;

}  // namespace koksma
