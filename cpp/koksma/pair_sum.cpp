#include "koksma/pair_sum.h"

#include <bit>
#include <numeric>

#include "koksma/cell_sum.h"
#include "koksma/parallel.h"

namespace koksma {
namespace {

/// Dividing pays only within these limits.
constexpr Index kFewestPoints = 128, kMostAxes = 16;
constexpr double kSortCycles = 150;  // per point

/// `multiple` times a sum over pairs. Its rows are in the order of the first axis.
struct Part : Pairs {
  double multiple;
  /// The ranks that the points can have on the last of the axes.
  Range ranks;
};

/// Compares the two methods for sets of 2^level points, taking the better one at each later step.
class CostModel {
 public:
  CostModel(const PairKernel& kernel, int rank, Index n, Index axes)
      : cycles_(std::bit_width(std::size_t(n)) + 1, axes + 1),
        separates_(cycles_.rows(), axes + 1) {
    for (Index level = 0; level < cycles_.rows(); ++level) {
      const double size = std::exp2(level);
      for (Index k = 1; k <= axes; ++k) {
        const double direct = cell_sum_cycles(kernel, size, k);
        double divided = size * 60 * rank;
        if (k > 1 && level > 0) {
          divided += 2 * cycles_(level - 1, k) + 2 * rank * cycles_(level - 1, k - 1);
        }
        separates_(level, k) = level > 0 && divided < direct;
        cycles_(level, k) = separates_(level, k) ? divided : direct;
      }
    }
  }

  bool separates(const Pairs& part) const { return separates_(level(part), part.axes); }
  double cycles(const Pairs& part) const {
    return cycles_(level(part), part.axes) / (part.symmetric ? 2 : 1);
  }

 private:
  /// By the harmonic mean, since a lopsided part gains little from being separated.
  static Index level(const Pairs& part) {
    return std::lround(
        std::log2(std::max(2 * part.count() / (part.a.size() + part.other().size()), 1.0)));
  }

  Matrix cycles_;
  Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic> separates_;
};

using Keyed = std::pair<double, std::int32_t>;

void sort_by_key(std::span<Keyed> keyed) {
  const auto less = [](const Keyed& a, const Keyed& b) { return a.first < b.first; };
  check_interrupt();
  if (keyed.size() < 1 << 21) return std::sort(keyed.begin(), keyed.end(), less);
  const std::size_t half = keyed.size() / 2;
  std::nth_element(keyed.begin(), keyed.begin() + half, keyed.end(), less);
  sort_by_key(keyed.first(half));
  sort_by_key(keyed.subspan(half));
}

std::vector<std::int32_t> sorted_order(const Points& points, Index column) {
  std::vector<Keyed> keyed(points.rows());
  for (Index i = 0; i < points.rows(); ++i) keyed[i] = {points(i, column), i};
  sort_by_key(keyed);
  std::vector<std::int32_t> order(keyed.size());
  std::transform(keyed.begin(), keyed.end(), order.begin(), [](auto& a) { return a.second; });
  return order;
}

template <class Pair>
class Division {
 public:
  Division(const PairKernel& kernel, const Points& points, Pairs all, CostModel costs)
      : variant_(kernel),
        kernel_(std::get<Pair>(kernel)),
        points_(points.rows(), points.cols()),
        costs_(std::move(costs)),
        whole_{all, 1, all_ranks()} {
    const std::vector<std::int32_t> order = rank_axes(points);
    check_interrupt();
    for (std::int32_t i = 0; i < points.rows(); ++i) {
      points_.row(i) = points.row(order[i]);
      whole_.a[i] = {i, all.a[order[i]].weight};
    }
  }

  DoubleDouble total() && {
    const double cycles = costs_.cycles(whole_);
    std::vector<Part> parts;
    parts.push_back(std::move(whole_));
    const auto cheaper = [&](const Part& a, const Part& b) {
      return costs_.cycles(a) < costs_.cycles(b);
    };
    // Split the costliest part until the threads can share the work evenly.
    const std::size_t wanted = std::min(6 * thread_count(), 256);
    DoubleDouble total;
    while (parts.size() < wanted && !parts.empty()) {
      const Part part = std::move(parts.back());
      parts.pop_back();
      if (divides(part)) {
        divide(part, [&](Part piece) { parts.push_back(std::move(piece)); });
        std::sort(parts.begin(), parts.end(), cheaper);
      } else {
        total = total + sum_whole(part, true);
      }
    }
    std::vector<DoubleDouble> sums(parts.size());
    parallel_for(parts.size(), cycles, [&](Index i) { sums[i] = sum(parts.rbegin()[i]); });
    return std::accumulate(sums.begin(), sums.end(), total);
  }

 private:
  Range all_ranks() const { return {0, points_.rows()}; }
  const double* coordinates(const WeightedRow& item, Index axis) const {
    return &points_(item.point, axis * Pair::kColumns);
  }

  /// Ranks the last axes, which are separated first. Returns the order on the first axis, by
  /// which points are numbered from then on.
  std::vector<std::int32_t> rank_axes(const Points& points) {
    const Index n = points.rows(), axes = whole_.axes;
    const Index ranked = std::min<Index>(axes - 1, std::bit_width(std::size_t(n)));
    std::vector<std::vector<std::int32_t>> orders(ranked + 1);
    parallel_for(ranked + 1, kSortCycles * n * (ranked + 1), [&](Index k) {
      orders[k] = sorted_order(points, (k == ranked ? 0 : axes - 1 - k) * Pair::kColumns);
    });
    std::vector<std::int32_t> number(n);
    for (Index i = 0; i < n; ++i) number[orders[ranked][i]] = i;
    ranks_.resize(axes);
    for (Index k = 0; k < ranked; ++k) {
      check_interrupt();
      ranks_[axes - 1 - k].resize(n);
      for (Index i = 0; i < n; ++i) ranks_[axes - 1 - k][number[orders[k][i]]] = i;
    }
    return orders[ranked];
  }

  bool divides(const Part& part) const {
    return !ranks_[part.axes - 1].empty() && costs_.separates(part);
  }

  DoubleDouble sum_whole(const Part& part, bool threaded) const {
    check_interrupt();
    const bool scans = part.axes == 1 && costs_.separates(part);
    return DoubleDouble{part.multiple} *
           (scans ? scan(part) : cell_sum(variant_, points_, part, threaded));
  }

  DoubleDouble sum(const Part& part) const {
    if (!divides(part)) return sum_whole(part, false);
    DoubleDouble total;
    divide(part, [&](const Part& piece) { total = total + sum(piece); });
    return total;
  }

  /// Halves the last axis. Between the halves, its factor is a sum of products.
  template <class Take>
  void divide(const Part& part, Take take) const {
    check_interrupt();
    const Index axis = part.axes - 1, middle = (part.ranks.begin + part.ranks.end) / 2;
    auto [a_low, a_high] = halves(part.a, ranks_[axis], middle);
    auto [b_low, b_high] = halves(part.b, ranks_[axis], middle);
    const auto take_across = [&](const WeightedRows& low, const WeightedRows& high,
                                 double multiple) {
      for (int r = 0; r < Pair::kRank && !low.empty() && !high.empty(); ++r) {
        Part across{{low, high, false, axis}, multiple, all_ranks()};
        for (WeightedRow& x : across.a) x.weight *= kernel_.low(r, axis, coordinates(x, axis));
        for (WeightedRow& z : across.b) z.weight *= kernel_.high(r, axis, coordinates(z, axis));
        take(std::move(across));
      }
    };
    const auto take_within = [&](WeightedRows& a, WeightedRows& b, Range ranks) {
      Part half{{std::move(a), std::move(b), part.symmetric, part.axes}, part.multiple, ranks};
      if (half.count() > 0) take(std::move(half));
    };
    if (part.symmetric) {
      take_across(a_low, a_high, 2 * part.multiple);
    } else {
      take_across(a_low, b_high, part.multiple);
      take_across(b_low, a_high, part.multiple);
    }
    take_within(a_low, b_low, {part.ranks.begin, middle});
    take_within(a_high, b_high, {middle, part.ranks.end});
  }

  static std::pair<WeightedRows, WeightedRows> halves(const WeightedRows& items,
                                                      const std::vector<std::int32_t>& ranks,
                                                      Index middle) {
    std::size_t lows = 0, highs = 0;
    for (const WeightedRow& item : items) lows += ranks[item.point] < middle;
    // Each item is written to both, as a branch would be mispredicted half the time.
    WeightedRows low(lows + 1), high(items.size() - lows + 1);
    lows = 0;
    for (const WeightedRow& item : items) {
      const bool is_low = ranks[item.point] < middle;
      low[lows] = high[highs] = item;
      lows += is_low;
      highs += !is_low;
    }
    low.pop_back();
    high.pop_back();
    return {std::move(low), std::move(high)};
  }

  /// On one axis, running sums give the pairs in linear time.
  DoubleDouble scan(const Part& part) const {
    DoubleDouble total;
    std::vector<double> running;
    const auto add_ordered_pairs = [&](const WeightedRows& low, const WeightedRows& high,
                                       bool with_equal) {
      running.assign(low.size() + 1, 0);
      for (int r = 0; r < Pair::kRank; ++r) {
        DoubleDouble so_far;
        for (std::size_t i = 0; i < low.size(); ++i) {
          so_far = so_far + DoubleDouble{low[i].weight * kernel_.low(r, 0, coordinates(low[i], 0))};
          running[i + 1] = so_far.rounded();
        }
        std::size_t below = 0;
        for (const WeightedRow& z : high) {
          while (below < low.size() && low[below].point < z.point + with_equal) ++below;
          const double term = running[below] * z.weight * kernel_.high(r, 0, coordinates(z, 0));
          add_compensated(total.high, total.low, term);
        }
      }
    };
    add_ordered_pairs(part.a, part.other(), true);
    add_ordered_pairs(part.other(), part.a, false);
    return total;
  }

  const PairKernel& variant_;
  const Pair& kernel_;
  Matrix points_;
  CostModel costs_;
  Part whole_;
  /// The rank of each point on each axis that may be separated.
  std::vector<std::vector<std::int32_t>> ranks_;
};

}  // namespace

DoubleDouble pair_sum(const PairKernel& kernel, const Points& points, const VectorView& weights) {
  return std::visit(
      [&]<class Pair>(const Pair&) {
        const Index n = points.rows();
        Pairs all{WeightedRows(n), {}, true, points.cols() / Pair::kColumns};
        for (std::int32_t i = 0; i < n; ++i) all.a[i] = {i, weights[i]};
        if constexpr (Pair::kRank > 0) {
          if (n >= kFewestPoints && all.axes <= kMostAxes) {
            CostModel costs(kernel, Pair::kRank, n, all.axes);
            // On one axis the terms cancel most, so the compensated scan is worth its sort.
            const double sorting = all.axes > 1 ? kSortCycles * n * all.axes : 0;
            if (costs.cycles(all) + sorting < cell_sum_cycles(kernel, n, all.axes) / 2 &&
                costs.separates(all)) {
              return Division<Pair>(kernel, points, std::move(all), std::move(costs)).total();
            }
          }
        }
        return cell_sum(kernel, points, all, true);
      },
      kernel);
}

}  // namespace koksma
