#include "koksma/newton_basis.h"

#include <numeric>

#include "koksma/kernel_column.h"
#include "koksma/parallel.h"

namespace koksma {
namespace {

/// Pivots come from this many of the best groups, until one falls to kShareOfBest of the score that
/// the next group last had. Only then do the others catch up, several pivots in each pass.
constexpr std::size_t kLeadingGroups = 24;
constexpr double kShareOfBest = 0.5;

double entry(const Column& column, int i) { return column[i]; }

template <class T>
const T& leading(const T& number) {
  return number;
}
template <class T>
const T& leading(const Extended<T>& number) {
  return number.high;
}

Panels panels_for(const Kernel& kernel, const Points& points) {
  return Panels(kernel.mapped(points));
}
Panels panels_for(const ExtendedKernel& kernel, const Points& points) {
  return kernel.panels(points);
}

}  // namespace

template <class K>
NewtonBasis<K>::NewtonBasis(const K& kernel, const Points& candidates, const ExtendedMatrix& values,
                            const ExtendedMatrix& squares, double ridge)
    : kernel_(kernel),
      points_(panels_for(kernel, candidates)),
      ridge_(ridge),
      importances_(Vector::Ones(values.first.cols())),
      groups_(points_.count()) {
  const auto number = [](const auto& high, const auto& low) {
    if constexpr (kExtended) {
      return Extended(high, low);
    } else {
      return high + low;
    }
  };
  const Panels high(values.first), low(values.second);
  for (Index k = 0; k < high.columns(); ++k) {
    current_losses_.push_back(number(squares.first(0, k), squares.second(0, k)));
    loss_history_.push_back(leading(current_losses_[k]));
  }
  parallel_for(points_.count(), 100.0 * kPanel * candidates.size(), [&](Index p) {
    Group& group = groups_[p];
    for (Index k = 0; k < high.columns(); ++k) {
      group.residuals.push_back(
          number(Column::load(high.column(p, k)), Column::load(low.column(p, k))));
    }
    DoubleDouble diagonal[kPanel];
    for (int i = 0; i < kPanel; ++i) {
      diagonal[i] = entry(kernel_values(p, p * kPanel + i), i);
      group.taken[i] = p * kPanel + i >= candidates.rows();
    }
    group.powers = number(Column::gather([&](int i) { return diagonal[i].high; }),
                          Column::gather([&](int i) { return diagonal[i].low; }));
  });
}

template <class K>
auto NewtonBasis<K>::kernel_values(Index group, Index candidate) const -> Numbers {
  const double *a = points_.column(group, 0), *b = &points_(candidate, 0);
  if constexpr (kExtended) {
    return kernel_.values(a, b);
  } else {
    return kernel_column(kernel_, a, b);
  }
}

template <class K>
void NewtonBasis<K>::take(Index candidate) {
  using std::sqrt;
  Group& group = groups_[candidate / kPanel];
  const int i = candidate % kPanel;
  const Number power = entry(group.powers, i);
  Pivot pivot{{}, {}, 1.0 / sqrt((leading(power) > 0 ? power : Number(0)) + ridge_)};
  pivot.basis_values.reserve(size());
  for (const Numbers& column : group.basis_values) pivot.basis_values.push_back(entry(column, i));
  for (std::size_t k = 0; k < current_losses_.size(); ++k) {
    const Number coefficient = entry(group.residuals[k], i) * pivot.inverse_length;
    pivot.coefficients.push_back(coefficient);
    current_losses_[k] = current_losses_[k] - coefficient * coefficient;
    loss_history_.push_back(leading(current_losses_[k]));
  }
  group.taken[i] = true;
  chosen_.push_back(candidate);
  pivots_.push_back(std::move(pivot));
}

/// Gives the group its values of the next Q basis functions.
template <class K>
template <int Q>
void NewtonBasis<K>::advance(Index p) {
  Group& group = groups_[p];
  const Index known = std::ssize(group.basis_values);
  const Number* rows[Q];
  Numbers overlaps[Q];
  [&]() KOKSMA_HOT {
    Numbers totals[Q];
    unrolled<Q>([&](int q) {
      rows[q] = pivots_[known + q].basis_values.data();
      totals[q] = Numbers(Column(0));
    });
    const Numbers* columns = group.basis_values.data();
    for (Index k = 0; k < known; ++k) {
      unrolled<Q>(
          [&](int q) { totals[q] = multiply_add(columns[k], Numbers(rows[q][k]), totals[q]); });
    }
    unrolled<Q>([&](int q) { overlaps[q] = totals[q]; });
  }();
  for (int q = 0; q < Q; ++q) {
    const Pivot& pivot = pivots_[known + q];
    Numbers column = kernel_values(p, chosen_[known + q]) - overlaps[q];
    for (Index k = known; k < known + q; ++k)
      column = column - group.basis_values[k] * Numbers(rows[q][k]);
    column = column * Numbers(pivot.inverse_length);
    group.basis_values.push_back(column);
    group.powers = group.powers - column * column;
    for (std::size_t k = 0; k < group.residuals.size(); ++k) {
      group.residuals[k] = group.residuals[k] - column * Numbers(pivot.coefficients[k]);
    }
  }
}

template <class K>
void NewtonBasis<K>::update(Index p) {
  constexpr int Q = kExtended ? 1 : 4;
  Group& group = groups_[p];
  group.score = 0;
  if (std::ranges::all_of(group.taken, std::identity{})) {
    group.basis_values = std::vector<Numbers>();
    return;
  }
  while (std::ssize(group.basis_values) + Q <= size()) advance<Q>(p);
  while (std::ssize(group.basis_values) < size()) advance<1>(p);

  Column gains = 0;
  for (Index k = 0; k < importances_.size(); ++k) {
    const Column& residual = leading(group.residuals[k]);
    gains = multiply_add(residual * importances_[k], residual, gains);
  }
  gains = gains / (abs(leading(group.powers)) + ridge_);
  for (int i = 0; i < kPanel; ++i) {
    if (!group.taken[i] && gains[i] > group.score) group.score = gains[group.best = i];
  }
}

template <class K>
void NewtonBasis<K>::update_all(const std::vector<Index>& groups) {
  double steps = 0;
  for (const Index p : groups) steps += size() - std::ssize(groups_[p].basis_values);
  const double cycles = steps * (2 * size() + 100 + 5 * points_.columns()) * (kExtended ? 10 : 1);
  parallel_for(std::ssize(groups), cycles, [&](Index i) { update(groups[i]); });
}

template <class K>
void NewtonBasis<K>::take_first(Index count) {
  for (Index b = 0; b < divide_up(count, kBlock); ++b) {
    const Range block = piece(b, kBlock, count);
    for (Index i = block.begin; i < block.end; ++i) {
      update(i / kPanel);
      take(i);
    }
    std::vector<Index> later(groups_.size() - block.end / kPanel);
    std::iota(later.begin(), later.end(), block.end / kPanel);
    if (block.end < count) update_all(later);
  }
}

template <class K>
bool NewtonBasis<K>::meets(const VectorView& goals) const {
  return (Vector::Map(&loss_history_[size() * goals.size()], goals.size()).array() <= goals.array())
      .all();
}

template <class K>
void NewtonBasis<K>::grow(Index count, const VectorView& goals, const VectorView& importances) {
  importances_ = importances;
  std::vector<Index> all(groups_.size());
  std::iota(all.begin(), all.end(), 0);
  const auto is_better = [&](Index p, Index q) {
    return std::pair(groups_[p].score, q) > std::pair(groups_[q].score, p);
  };
  while (size() < count && !meets(goals)) {
    update_all(all);
    std::vector<Index> leaders(std::min(kLeadingGroups + 1, all.size()));
    std::ranges::partial_sort_copy(all, leaders, is_better);
    if (!(groups_[leaders[0]].score > 0)) return;
    double least = 0;
    if (leaders.size() > kLeadingGroups) {
      least = kShareOfBest * groups_[leaders.back()].score;
      leaders.pop_back();
    }
    for (Index p = leaders[0]; groups_[p].score > least; p = std::ranges::min(leaders, is_better)) {
      take(p * kPanel + groups_[p].best);
      if (size() == count || meets(goals)) return;
      update_all(leaders);
    }
  }
}

template <class K>
Matrix NewtonBasis<K>::losses() const {
  return Matrix::Map(loss_history_.data(), size() + 1, importances_.size());
}

template <class K>
Matrix NewtonBasis<K>::weights(Index count) const {
  Matrix result(count, importances_.size());
  parallel_for(result.cols(), double(count) * result.size(), [&](Index k) {
    std::vector<Number> rest(count);
    for (Index i = 0; i < count; ++i) rest[i] = pivots_[i].coefficients[k];
    for (Index i = count - 1; i >= 0; --i) {
      const Number weight = rest[i] * pivots_[i].inverse_length;
      result(i, k) = leading(weight);
      for (Index l = 0; l < i; ++l) rest[l] = rest[l] - weight * pivots_[i].basis_values[l];
      if (i % 256 == 255) check_interrupt();
    }
  });
  return result;
}

template class NewtonBasis<Kernel>;
template class NewtonBasis<ExtendedKernel>;

}  // namespace koksma
