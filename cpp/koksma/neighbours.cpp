#include "koksma/neighbours.h"

#include <limits>

#include "koksma/cholesky.h"
#include "koksma/panel_products.h"
#include "koksma/parallel.h"

namespace koksma {
namespace {

/// The nearest points seen so far, as a heap with the furthest on top.
class Nearest {
 public:
  explicit Nearest(Index count) : heap_(count, {std::numeric_limits<double>::infinity(), -1}) {}

  double reach() const { return heap_.front().first; }
  void offer(double square, Index position) {
    if (!(square < reach())) return;
    std::ranges::pop_heap(heap_);
    heap_.back() = {square, position};
    std::ranges::push_heap(heap_);
  }
  void write(std::int32_t* out) {
    std::ranges::sort_heap(heap_);
    for (const auto& entry : heap_) *out++ = entry.second;
  }

 private:
  std::vector<std::pair<double, std::int32_t>> heap_;
};

KOKSMA_HOT void fill_squares(const double* a, const double* b, const Vector& scales, double* out) {
  for (int l = 0; l < kPanel; l += kKernelTile) {
    squared_distances<kKernelTile>(a, b + l, scales).store(out + l * kPanel);
  }
}

}  // namespace

Positions nearest_points(const Kernel& kernel, const Points& points, const Points& queries,
                         Index count, bool only_earlier) {
  const Panels known(kernel.mapped(points));
  Positions result(queries.rows(), count);
  const double cycles = double(queries.rows()) * points.size() / kLanes;
  parallel_for(divide_up(queries.rows(), kPanel), cycles, [&](Index task) {
    const auto [first, last] = piece(task, kPanel, queries.rows());
    const Panels own(kernel.mapped(queries.middleRows(first, last - first)));
    std::vector<Nearest> nearest(last - first, Nearest(count));
    Eigen::Array<double, kPanel, kPanel> squares;
    for (Index p = 0; p < (only_earlier ? task + 1 : known.count()); ++p) {
      fill_squares(known.column(p, 0), own.column(0, 0), kernel.scales(), squares.data());
      for (Index i = 0; i < last - first; ++i) {
        if (squares.col(i).minCoeff() >= nearest[i].reach()) continue;
        const auto [begin, end] = piece(p, kPanel, only_earlier ? first + i : points.rows());
        for (Index l = begin; l < end; ++l) nearest[i].offer(squares(l - begin, i), l);
      }
    }
    for (Index i = first; i < last; ++i) nearest[i - first].write(result.row(i).data());
  });
  return result;
}

Innovations innovations(const Kernel& kernel, const Observations& known,
                        const Observations& queries,
                        const Eigen::Ref<const Positions>& neighbours) {
  const Index count = neighbours.cols(), rank = known.features.cols(), n = neighbours.rows();
  const Matrix known_points = kernel.mapped(known.points), points = kernel.mapped(queries.points);
  Innovations result{Matrix::Zero(n, count + 1), Matrix(n, rank)};
  const double cycles = cycles_for(2.0 * n * count * count * (rank + 100));
  parallel_for(divide_up(n, kBlock), cycles, [&](Index task) {
    Panels near(Matrix::Zero(count + 1, points.cols())), features(Matrix::Zero(count + 1, rank));
    Vector ridge(count + 1);
    const auto [first, last] = piece(task, kBlock, n);
    for (Index i = first; i < last; ++i) {
      const Index used = (neighbours.row(i).array() >= 0).count();
      const auto features_of = [&](Index l) {
        return l < used ? known.features.row(neighbours(i, l)) : queries.features.row(i);
      };
      for (Index l = 0; l <= used; ++l) {
        near.panel(l / kPanel).row(l % kPanel) =
            l < used ? known_points.row(neighbours(i, l)) : points.row(i);
        features.panel(l / kPanel).row(l % kPanel) = features_of(l);
        ridge[l] = l < used ? known.ridge[neighbours(i, l)] : queries.ridge[i];
      }
      Panels matrix(near.rows(), near.rows(), Panels::Shape::lower);
      const Range all{0, matrix.count()};
      for (Index p = 0; p < all.end; ++p) {
        kernel.fill_panel(near, p, near, p + 1, matrix.column(p, 0));
      }
      subtract_products(features, all, features, all, {0, rank}, squares_of(matrix));
      for (Index l = 0; l <= used; ++l) matrix(l, l) += ridge[l];

      const Cholesky factor(std::move(matrix), used + 1);
      const Vector row = factor.solve_upper(Vector::Unit(factor.size(), used));
      result.coefficients.row(i).head(used) = row.head(used);
      result.coefficients(i, count) = row[used];
      result.features.row(i).setZero();
      for (Index l = 0; l <= used; ++l) result.features.row(i) += row[l] * features_of(l);
    }
  });
  return result;
}

}  // namespace koksma
