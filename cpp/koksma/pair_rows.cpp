#include "koksma/pair_rows.h"

#include "koksma/cholesky.h"
#include "koksma/double_double.h"
#include "koksma/parallel.h"

namespace koksma {
namespace {

template <class Pair>
Index axes_of(const Pair&, const Panels& points) {
  return points.columns() / Pair::kColumns;
}

/// The sums of weights_i K(x_i, z_l) over the first `sources` panels, for one block of `z`.
template <class Pair>
KOKSMA_HOT Eigen::Vector<double, kBlock> block_sums(const Pair& kernel, const Panels& x,
                                                    const Panels& weights, Index sources,
                                                    const Panels& z, Range targets) {
  std::array<Packs<1>, kBlock> high, low;
  high.fill(0);
  low.fill(0);
  for (Index run = 0; run < divide_up(sources, kPlainRun); ++run) {
    sum_over_sources(kernel, x, weights, piece(run, kPlainRun, sources), z,
                     {targets.begin * kPanel, targets.end * kPanel}, axes_of(kernel, x),
                     [&]<int Q>(Index l, const Packs<Q>& sums) {
                       unrolled<Q>([&](int q) {
                         add_compensated(high[l % kBlock + q], low[l % kBlock + q], part(sums, q));
                       });
                     });
  }
  return Eigen::Vector<double, kBlock>::NullaryExpr(
      [&](Index l) { return sum(high[l]) + sum(low[l]); });
}

/// Writes K between panel p and the panels `others`, column by column.
template <class Pair>
KOKSMA_HOT void fill_panel(const Pair& kernel, const Panels& points, Index p, Range others,
                           double* out) {
  constexpr int Q = Pair::kTileColumns;
  for (Index l = others.begin * kPanel; l < others.end * kPanel; l += Q, out += Q * kPanel) {
    kernel.template values<Q>(points.column(p, 0), &points(l, 0), axes_of(kernel, points))
        .store(out);
  }
}

template <class Pair>
KOKSMA_HOT Panels::Panel panel_gradients(const Pair& kernel, const Panels& x, const Panels& weights,
                                         const double* z) {
  constexpr int Q = Pair::kTileColumns;
  const Index axes = axes_of(kernel, x);
  Panels::Panel totals = Panels::Panel::Zero(kPanel, x.columns());
  for (Index p = 0; p < x.count(); ++p) {
    const double* sources = x.column(p, 0);
    Column weighted[kPanel];
    for (int i = 0; i < kPanel; i += Q) {
      const Tile<Q> tile = kernel.template factors<Q>(z, sources + i, axes);
      unrolled<Q>(
          [&](int q) { weighted[i + q] = column_of(tile, q) * weights.column(p, 0)[i + q]; });
    }
    for (Index j = 0; j < axes; ++j) {
      const Index first = j * Pair::kColumns;
      unrolled<Pair::kColumns>([&](int column) {
        Column total = Column::load(&totals(0, first + column));
        for (int i = 0; i < kPanel; ++i) {
          const Column slope =
              kernel.slope(z + first * kPanel, sources + first * kPanel + i, j, column);
          total = multiply_add(weighted[i], slope, total);
        }
        total.store(&totals(0, first + column));
      });
    }
  }
  return totals;
}

double cycles_for(const Panels& x, const Panels& z) {
  return double(x.rows()) * z.rows() * (x.columns() + 4) / kLanes;
}

}  // namespace

Vector weighted_sums(const PairKernel& kernel, const Points& x, const VectorView& weights,
                     const Points& z) {
  const Panels sources(x), source_weights(weights), targets(z);
  Vector sums(targets.blocks() * kBlock);
  std::visit(
      [&](const auto& pair) {
        parallel_for(targets.blocks(), cycles_for(sources, targets), [&](Index b) {
          sums.segment<kBlock>(b * kBlock) =
              block_sums(pair, sources, source_weights, sources.count(), targets, targets.block(b));
        });
      },
      kernel);
  return sums.head(z.rows());
}

Matrix weighted_sum_gradients(const PairKernel& kernel, const Points& x, const VectorView& weights,
                              const Points& z) {
  const Panels sources(x), source_weights(weights), targets(z);
  Matrix gradients(targets.rows(), z.cols());
  std::visit(
      [&](const auto& pair) {
        if constexpr (std::decay_t<decltype(pair)>::kRank > 0) {
          parallel_for(targets.count(), 3 * cycles_for(sources, targets), [&](Index p) {
            gradients.middleRows<kPanel>(p * kPanel) =
                panel_gradients(pair, sources, source_weights, targets.column(p, 0));
          });
        } else {
          throw std::invalid_argument("Use Kernel::weighted_gradients.");
        }
      },
      kernel);
  return gradients.topRows(z.rows());
}

Vector pair_sum_increments(const PairKernel& kernel, const Points& points,
                           const VectorView& weights) {
  const Panels x(points), w(weights);
  Vector increments(points.rows());
  std::visit(
      [&](const auto& pair) {
        parallel_for(x.blocks(), cycles_for(x, x) / 2, [&](Index task) {
          const Index b = x.blocks() - 1 - task;  // The longest first.
          const Range own = x.block(b);
          const auto earlier = block_sums(pair, x, w, own.begin, x, own);
          Panels square(kBlock, kBlock);
          for (Index p = own.begin; p < own.end; ++p) {
            fill_panel(pair, x, p, own, square.column(p - own.begin, 0));
          }
          const auto [first, last] = piece(b, kBlock, points.rows());
          for (Index l = 0; l < last - first; ++l) {
            double near = weights[first + l] * square(l, l) / 2;
            for (Index i = 0; i < l; ++i) near += weights[first + i] * square(l, i);
            increments[first + l] = 2 * weights[first + l] * (earlier[l] + near);
          }
        });
      },
      kernel);
  return increments;
}

Vector solve_gram(const PairKernel& kernel, const Points& points, const VectorView& values,
                  double ridge) {
  const Panels x(points);
  Panels gram(x.rows(), x.rows(), Panels::Shape::lower);
  std::visit(
      [&](const auto& pair) {
        parallel_for(x.count(), cycles_for(x, x) / 2,
                     [&](Index p) { fill_panel(pair, x, p, {0, p + 1}, gram.column(p, 0)); });
      },
      kernel);
  for (Index i = 0; i < points.rows(); ++i) gram(i, i) *= 1 + ridge;
  const Cholesky factor(std::move(gram), points.rows());
  return factor.solve_upper(factor.solve_lower(values.transpose()).row(0)).head(points.rows());
}

}  // namespace koksma
