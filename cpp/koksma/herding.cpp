#include "koksma/herding.h"

#include "koksma/kernel_column.h"
#include "koksma/parallel.h"

namespace koksma {

Herding::Herding(const Kernel& kernel, const Points& candidates, const VectorView& values,
                 const VectorView& diagonal, double square)
    : kernel_(kernel),
      count_(candidates.rows()),
      points_(kernel.mapped(candidates)),
      values_(values),
      diagonal_(diagonal),
      pulls_(Vector::Zero(count_)),
      square_(square) {
  for (Index i = count_; i < diagonal_.rows(); ++i) diagonal_(i, 0) = HUGE_VAL;
}

double Herding::squared_distance() const {
  return chosen_.empty() ? square_ : gap_square_ / chosen_.size() / chosen_.size();
}

Herding::Choice Herding::update(Range panels) {
  Choice best{HUGE_VAL, 0};
  for (Index p = panels.begin; p < panels.end; ++p) {
    Column pull = Column::load(pulls_.column(p, 0)) + Column::load(values_.column(p, 0));
    if (!chosen_.empty()) {
      const double* last = &points_(chosen_.back(), 0);
      pull = pull - signs_.back() * kernel_column(kernel_, points_.column(p, 0), last);
    }
    pull.store(pulls_.column(p, 0));
    const Column costs = Column::load(diagonal_.column(p, 0)) - 2 * abs(pull);
    for (int i = 0; i < kPanel; ++i) {
      if (costs[i] < best.cost) best = {costs[i], p * kPanel + i};
    }
  }
  return best;
}

Index Herding::grow(Index count, double goal) {
  constexpr Index kTaskPanels = 128;
  std::vector<Choice> choices(divide_up(points_.count(), kTaskPanels));
  while (std::ssize(chosen_) < count) {
    parallel_for(
        std::ssize(choices), count_ * (points_.columns() + 10.0) / kLanes,
        [&](Index task) { choices[task] = update(piece(task, kTaskPanels, points_.count())); });
    const auto [cost, i] = std::ranges::min(choices, {}, &Choice::cost);
    chosen_.push_back(i);
    signs_.push_back(pulls_(i, 0) < 0 ? -1 : 1);
    gap_square_ += 2 * gap_overlap_ + square_ + cost;
    gap_overlap_ += square_ - signs_.back() * values_(i, 0);
    if (squared_distance() <= goal) break;
  }
  return std::ssize(chosen_);
}

}  // namespace koksma
