#include "koksma/cell_sum.h"

#include <bit>
#include <numeric>
#include <random>

#include "koksma/parallel.h"

namespace koksma {
namespace {

constexpr int kMostHalvings = 20;
constexpr Index kLargestBlock = kPlainRun * kPanel;
/// A block of this size stays in the first cache.
constexpr Index kCachedDoubles = 3072;

template <class Pair>
constexpr bool kUsesGrid = std::is_same_v<Pair, MinProduct>;

struct Plan {
  int halvings;
  double cycles;
};

template <class Pair>
Plan cheapest_plan(const Pair& kernel, double sources, double targets, Index axes) {
  const double gathering = (sources + targets) * (10 + 3 * axes * Pair::kColumns) + 1500;
  Plan best{0, (sources + kPanel / 2) * targets * kernel.cycles(axes) + gathering};
  double shared_axes = axes;
  for (int halvings = 1; kUsesGrid<Pair> && halvings <= kMostHalvings; ++halvings) {
    shared_axes -= 1.0 / (2 << (halvings - 1) / axes);
    const double cells = 1 << halvings;
    const double a = sources / cells + kPanel / 2, b = targets / cells + Pair::kTileColumns / 2;
    const double loop =
        (a * b * kernel.cycles(std::max(shared_axes, 1.0)) + 6 * b) * std::min(shared_axes, 1.0);
    const double weighing =
        (a + b) * (axes + 1) / kLanes + 60 + 12 * std::min<Index>(halvings, axes);
    const double sorting = halvings * (3 * (sources + targets) + 2500);
    const double cycles = cells * cells * (loop + weighing) + gathering + sorting;
    if (cycles >= best.cycles) break;
    best = {halvings, cycles};
  }
  return best;
}

/// Halves the axes in turn, at the quantiles of a sample. A cell's number holds its bin on each.
class Grid {
 public:
  Grid(const Points& points, const Pairs& pairs, int halvings) : cells_(1 << halvings) {
    std::minstd_rand random;
    for (Index j = 0, shift = 0; j < std::min<Index>(pairs.axes, halvings); ++j) {
      const int bits = divide_up(halvings - j, pairs.axes);
      std::vector<Key> sample(kDrawsPerBin << bits), edges(1 << bits);
      for (std::size_t i = 0; i < sample.size(); ++i) {
        const WeightedRows& side = i % 2 ? pairs.a : pairs.other();
        sample[i] = key(points, side[random() % side.size()].point, j);
      }
      std::sort(sample.begin(), sample.end());
      for (std::size_t k = 0; k < edges.size(); ++k) edges[k] = sample[k * kDrawsPerBin];
      axes_.push_back({std::move(edges), ((1 << bits) - 1) << shift, int(shift)});
      shift += bits;
    }
  }

  int cells() const { return cells_; }
  int cell_of(const Points& points, Index row) const {
    int cell = 0;
    for (Index j = 0; j < std::ssize(axes_); ++j) {
      const Axis& axis = axes_[j];
      const Key own = key(points, row, j);
      int bin = 0;
      for (int step = axis.edges.size() / 2; step > 0; step /= 2) {
        bin += step * !(own < axis.edges[bin + step]);
      }
      cell |= bin << axis.shift;
    }
    return cell;
  }
  /// Negative if cell `a` lies below cell `b` on axis j, positive if above, and otherwise zero.
  int compare(int a, int b, Index j) const {
    return j < std::ssize(axes_) ? (a & axes_[j].mask) - (b & axes_[j].mask) : 0;
  }

 private:
  static constexpr int kDrawsPerBin = 24;
  /// Equal coordinates may lie in any order. A scattered one keeps the cells small despite ties.
  struct Key {
    double coordinate;
    std::uint64_t among_equals;
    bool operator<(const Key& other) const {
      return (coordinate < other.coordinate) |
             ((coordinate == other.coordinate) & (among_equals < other.among_equals));
    }
  };
  static Key key(const Points& points, Index row, Index j) {
    return {points(row, j), std::rotl(0x9e3779b97f4a7c15 * row, 7 * j)};
  }
  struct Axis {
    std::vector<Key> edges;
    int mask, shift;
  };
  int cells_;
  std::vector<Axis> axes_;
};

/// Points of one cell, from the start of a panel on.
struct Block {
  int cell;
  Index first_panel, size;

  Range panels() const { return {first_panel, first_panel + divide_up(size, kPanel)}; }
  Range rows() const { return {first_panel * kPanel, first_panel * kPanel + size}; }
};

/// Blocks are padded with points of no weight.
struct Blocks {
  Panels points, weights;
  std::vector<Block> each;
};

Blocks sort_into_blocks(const Points& points, const WeightedRows& rows, Index columns,
                        const Grid& grid, Index block_size) {
  std::vector<int> cells(rows.size());
  std::vector<Index> next(grid.cells());  // First the cells' sizes, and then their next free rows.
  for (std::size_t i = 0; i < rows.size(); ++i) {
    ++next[cells[i] = grid.cell_of(points, rows[i].point)];
  }
  std::vector<Block> each;
  Index panels = 0;
  for (int cell = 0; cell < grid.cells(); ++cell) {
    for (Index left = std::exchange(next[cell], panels * kPanel); left > 0; left -= block_size) {
      each.push_back({cell, panels, std::min(left, block_size)});
      panels = each.back().panels().end;
    }
  }
  Blocks blocks{{panels * kPanel, columns}, {panels * kPanel, 1}, std::move(each)};
  double *const coordinates = blocks.points.column(0, 0), *weights = blocks.weights.column(0, 0);
  const auto put = [&](std::size_t row, const WeightedRow& from) {
    double* to = coordinates + row / kPanel * kPanel * columns + row % kPanel;
    for (Index j = 0; j < columns; ++j) to[j * kPanel] = points(from.point, j);
    weights[row] = from.weight;
  };
  for (std::size_t i = 0; i < rows.size(); ++i) put(next[cells[i]]++, rows[i]);
  for (Index row : next) {
    for (; row % kPanel != 0; ++row) put(row, {rows[0].point, 0});
  }
  return blocks;
}

/// A running sum over pairs of blocks.
template <class Pair>
class BlockSum {
 public:
  BlockSum(const Pair& kernel, const Grid& grid, Index axes)
      : kernel_(kernel),
        grid_(grid),
        axes_(axes),
        reduced_{{room(), axes}, {room(), 1}, {}},
        lists_(grid.cells() > 1 ? 3 * axes : 0) {}

  DoubleDouble total() const {
    DoubleDouble result;
    for (int i = 0; i < kLanes; ++i) result = result + DoubleDouble::exact_sum(high_[i], low_[i]);
    return result;
  }

  void add_within(const Blocks& x, const Block& block) {
    for (Index p = block.first_panel; p < block.panels().end; p += kBlockPanels) {
      const Range own{p, std::min(p + kBlockPanels, block.panels().end)};
      const Range rows{p * kPanel, std::min(own.end * kPanel, block.rows().end)};
      add(x, own, x, rows, axes_, 1);
      if (p > block.first_panel) add(x, {block.first_panel, p}, x, rows, axes_, 2);
    }
  }

  void add_between(const Blocks& x, const Block& a, const Blocks& z, const Block& b,
                   double multiple) {
    if (a.cell == b.cell) return add(x, a.panels(), z, b.rows(), axes_, multiple);
    if constexpr (kUsesGrid<Pair>) add_reduced(x, a, z, b, multiple);
  }

 private:
  Index room() const { return grid_.cells() > 1 ? 2 * kLargestBlock : 0; }

  __attribute__((noinline)) KOKSMA_HOT void add(const Blocks& x, Range sources, const Blocks& z,
                                                Range targets, Index axes, double multiple) {
    const double* weights = z.weights.column(0, 0);
    Packs<1> high = high_, low = low_;
    sum_over_sources(
        kernel_, x.points, x.weights, sources, z.points, targets, axes,
        [&]<int Q>(Index l, const Packs<Q>& sums) {
          Packs<1> terms = 0;
          unrolled<Q>([&](int q) { terms = multiply_add(part(sums, q), weights[l + q], terms); });
          add_compensated(high, low, terms * multiple);
        });
    high_ = high;
    low_ = low;
  }

  /// Copies a block to panel `to` of `reduced_` with only the `shared` axes, and with its `lower`
  /// ones in the weights. Returns the sum of those weights, lane by lane.
  Packs<1> reduce(const Blocks& x, const Block& block, std::span<const Index> lower,
                  std::span<const Index> shared, Index to) {
    const double* from = x.points.column(block.first_panel, 0);
    const double* weights = x.weights.column(block.first_panel, 0);
    double *out = reduced_.points.column(to, 0), *out_weights = reduced_.weights.column(to, 0);
    Column total = 0;
    for (Index i = 0; i < block.size; i += kPanel, from += axes_ * kPanel, out += axes_ * kPanel) {
      Column weight = Column::load(weights + i);
      for (const Index j : lower) weight = weight * Column::load(from + j * kPanel);
      weight.store(out_weights + i);
      total = total + weight;
      for (std::size_t k = 0; k < shared.size(); ++k) {
        Column::load(from + shared[k] * kPanel).store(out + k * kPanel);
      }
    }
    return part(total, 0) + part(total, 1) + part(total, 2);
  }

  KOKSMA_HOT void add_reduced(const Blocks& x, const Block& a, const Blocks& z, const Block& b,
                              double multiple) {
    Index *const below = lists_.data(), *const above = below + axes_, *const same = above + axes_;
    Index *below_end = below, *above_end = above, *same_end = same;
    for (Index j = 0; j < axes_; ++j) {
      const int order = grid_.compare(a.cell, b.cell, j);
      *below_end = *above_end = *same_end = j;  // A branch would be mispredicted.
      below_end += order < 0;
      above_end += order > 0;
      same_end += order == 0;
    }
    const Packs<1> source_total = reduce(x, a, {below, below_end}, {same, same_end}, 0);
    const Packs<1> target_total = reduce(z, b, {above, above_end}, {same, same_end}, kPlainRun);
    if (same == same_end) {
      return add_compensated(high_, low_, source_total * (multiple * sum(target_total)));
    }
    const Block sources{0, 0, a.size}, targets{0, kPlainRun, b.size};
    add(reduced_, sources.panels(), reduced_, targets.rows(), same_end - same, multiple);
  }

  const Pair& kernel_;
  const Grid& grid_;
  Index axes_;
  Blocks reduced_;
  std::vector<Index> lists_;
  Packs<1> high_ = 0, low_ = 0;
};

template <class Pair>
DoubleDouble sum_by_blocks(const Pair& kernel, const Points& points, const Pairs& pairs,
                           bool threaded) {
  const Plan plan = cheapest_plan(kernel, pairs.a.size(), pairs.other().size(), pairs.axes);
  const double cycles = plan.cycles / (pairs.symmetric ? 2 : 1);
  const Grid grid(points, pairs, plan.halvings);
  const Index columns = pairs.axes * Pair::kColumns;
  const Index size =
      std::clamp<Index>(kCachedDoubles / columns / kBlock * kBlock, kBlock, kLargestBlock);
  const Blocks x = sort_into_blocks(points, pairs.a, columns, grid, size);
  const Blocks others = sort_into_blocks(points, pairs.b, columns, grid, size);
  const Blocks& z = pairs.symmetric ? x : others;

  // A task takes every so many target blocks, which evens out the work.
  const Index blocks = z.each.size();
  const Index tasks = threaded ? std::clamp<Index>(cycles / 40'000, 1, blocks) : 1;
  const Index between_checks = divide_up(256, pairs.axes);
  std::vector<DoubleDouble> totals(tasks);
  const auto add_task = [&](Index task) {
    BlockSum sum(kernel, grid, pairs.axes);
    Index unchecked = 0;
    for (Index b = blocks - 1 - task; b >= 0; b -= tasks) {
      if (pairs.symmetric) sum.add_within(x, x.each[b]);
      for (Index a = 0; a < (pairs.symmetric ? b : std::ssize(x.each)); ++a) {
        sum.add_between(x, x.each[a], z, z.each[b], pairs.symmetric ? 2 : 1);
        if (++unchecked == between_checks) unchecked = 0, check_interrupt();
      }
    }
    totals[task] = sum.total();
  };
  threaded ? parallel_for(tasks, cycles, add_task) : add_task(0);
  return std::accumulate(totals.begin(), totals.end(), DoubleDouble{});
}

}  // namespace

DoubleDouble cell_sum(const PairKernel& kernel, const Points& points, const Pairs& pairs,
                      bool threaded) {
  return std::visit([&](const auto& pair) { return sum_by_blocks(pair, points, pairs, threaded); },
                    kernel);
}

double cell_sum_cycles(const PairKernel& kernel, double size, Index axes) {
  return std::visit([&](const auto& pair) { return cheapest_plan(pair, size, size, axes).cycles; },
                    kernel);
}

}  // namespace koksma
