#include "koksma/cholesky.h"

#include <cmath>

#include "koksma/panel_products.h"
#include "koksma/parallel.h"

namespace koksma {
namespace {

/// Forward substitution for one square. `x` and `factor` point `known` columns to the left of
/// that square and of the factor's diagonal square; those columns of `x` are already solved.
KOKSMA_HOT void solve_square(double* x, const double* factor, Index known,
                             const double* inverse_pivots) {
  for (int q = 0; q < kPanel; q += kTile) {
    double* place = x + (known + q) * kPanel;
    const double* corner = factor + (known + q) * kPanel + q;
    Tile<kTile> tile = minus_products(Tile<kTile>::load(place), x, factor + q, known + q);
    unrolled<kTile>([&](auto k) {
      const Column solved = column_of(tile, k) * inverse_pivots[q + k];
      set_column(tile, k, solved);
      unrolled<kTile - 1 - k>([&](int step) {
        const int l = k + 1 + step;
        set_column(tile, l, multiply_subtract(solved, corner[k * kPanel + l], column_of(tile, l)));
      });
    });
    tile.store(place);
  }
}

/// Back substitution with the factor's panel whose diagonal square begins at column `left`: solves
/// those columns of the panel at `x`, and takes them off the earlier ones.
KOKSMA_HOT void eliminate_backwards(double* x, const double* factor, Index left,
                                    const double* inverse_pivots) {
  double* own = x + left * kPanel;
  for (int k = kPanel - 1; k >= 0; --k) {
    Column rest = Column::load(own + k * kPanel);
    for (int i = kPanel - 1; i > k; --i) {
      rest =
          multiply_subtract(Column::load(own + i * kPanel), factor[(left + k) * kPanel + i], rest);
    }
    (rest * inverse_pivots[k]).store(own + k * kPanel);
  }
  for (Index j = 0; j < left; j += kTile) {
    Tile<kTile> tile = Tile<kTile>::load(x + j * kPanel);
#pragma GCC unroll 1
    for (int i = 0; i < kPanel; ++i) {
      const Column solved = Column::load(own + i * kPanel);
      unrolled<kTile>([&](int q) {
        const double entry = factor[(j + q) * kPanel + i];
        set_column(tile, q, multiply_subtract(solved, entry, column_of(tile, q)));
      });
    }
    tile.store(x + j * kPanel);
  }
}

/// Factorizes one diagonal square, and zeroes its upper part.
KOKSMA_HOT void factorize_square(double* square, double* inverse_pivots) {
  for (int k = 0; k < kPanel; ++k) {
    double* column = square + k * kPanel;
    if (!(column[k] > 0)) throw NotPositiveDefinite();
    inverse_pivots[k] = 1 / std::sqrt(column[k]);
    const Column solved = Column::load(column) * inverse_pivots[k];
    solved.store(column);
    for (int l = k + 1; l < kPanel; ++l) {
      double* later = square + l * kPanel;
      multiply_subtract(solved, column[l], Column::load(later)).store(later);
    }
    std::fill(column, column + k, 0.0);
  }
}

}  // namespace

Matrix products(const MatrixView& a, const MatrixView& b) {
  const Panels left(a), right(b);
  Matrix result(a.rows(), b.rows());
  parallel_for(
      left.blocks() * right.blocks(), cycles_for(2.0 * a.size() * b.rows()), [&](Index task) {
        const Range rows = left.block(task / right.blocks()),
                    columns = right.block(task % right.blocks());
        Panels negated(Eigen::Matrix<double, kBlock, kBlock>::Zero());
        subtract_products(left, rows, right, columns, {0, a.cols()}, [&](Index p, Index q) {
          return negated.column(p - rows.begin, (q - columns.begin) * kPanel);
        });
        const auto [first, last] = piece(task % right.blocks(), kBlock, b.rows());
        for (Index p = rows.begin; p < rows.end; ++p) {
          const auto [begin, end] = piece(p, kPanel, a.rows());
          result.block(begin, first, end - begin, last - first) =
              -negated.panel(p - rows.begin).topLeftCorner(end - begin, last - first);
        }
      });
  return result;
}

Cholesky::Cholesky(Panels matrix, Index used_rows, const Fill& fill, const Cholesky* known,
                   Index known_panels)
    : factor_(std::move(matrix)), inverse_pivots_(size()) {
  parallel_for(known_panels, std::pow(known_panels * kPanel, 2), [&](Index p) {
    factor_.panel(p) = known->factor_.panel(p);
    inverse_pivots_.segment<kPanel>(p * kPanel) =
        known->inverse_pivots_.segment<kPanel>(p * kPanel);
  });
  // A task takes a group of panels from left to right, and follows closely on the task before it.
  // Small groups keep more threads busy, and large ones read the factor less often. Each entry
  // goes through the same operations either way.
  const Index group =
      std::clamp<Index>(factor_.count() / (10 * thread_count()), 1, 4 * kBlockPanels);
  const Index tasks = divide_up(factor_.count() - known_panels, group);
  const double cycles = cycles_for((size() - known_panels * kPanel) * size() * (size() / 3. + 60));
  std::atomic<Index> finished = known_panels;
  parallel_for(tasks, cycles, [&](Index task) {
    const Index begin = known_panels + task * group;
    const Range panels{begin, std::min(begin + group, factor_.count())};
    for (Index p = panels.begin; fill && p < panels.end; ++p) fill(factor_, p);
    for (Index i = std::max(used_rows, begin * kPanel); i < panels.end * kPanel; ++i) {
      factor_.panel(i / kPanel).row(i % kPanel).setZero();
      factor_(i, i) = 1;
    }
    for (Index j = 0; j * group < begin; ++j) {
      if (j % 16 == 15) check_interrupt();
      const Range earlier = piece(j, group, begin);
      wait_for(finished, earlier.end);
      solve_columns(factor_, panels, earlier, 0);
    }
    factorize_diagonal_block(panels);
    finished.store(panels.end, std::memory_order_release);
  });
}

void Cholesky::factorize_diagonal_block(Range panels) {
  const Index left = panels.begin * kPanel;
  subtract_products(factor_, panels, factor_, panels, {0, left}, squares_of(factor_));
  for (Index q = panels.begin; q < panels.end; ++q) {
    const Index known = q * kPanel - left;
    const double* own = factor_.column(q, left);
    subtract_product(factor_.column(q, q * kPanel), own, own, known);
    factorize_square(factor_.column(q, q * kPanel), &inverse_pivots_[q * kPanel]);
    for (Index p = q + 1; p < panels.end; ++p) {
      solve_square(factor_.column(p, left), own, known, &inverse_pivots_[q * kPanel]);
    }
  }
}

void Cholesky::solve_columns(Panels& rows, Range panels, Range factor_panels, Index first) const {
  const Index left = factor_panels.begin * kPanel;
  subtract_products(rows, panels, factor_, factor_panels, {first, left}, squares_of(rows));
  for (Index q = factor_panels.begin; q < factor_panels.end; ++q) {
    for (Index p = panels.begin; p < panels.end; ++p) {
      if (!rows.holds(p, q * kPanel)) continue;
      const Index k = std::max(left, rows.stored(p).begin);
      solve_square(rows.column(p, k), factor_.column(q, k), q * kPanel - k,
                   &inverse_pivots_[q * kPanel]);
    }
  }
}

void Cholesky::solve_lower(Panels& rows, Range panels, Index first) const {
  // One panel has nothing to share, and does best reading the factor in the order of memory.
  const Index group = panels.end - panels.begin == 1 ? 1 : kBlockPanels;
  for (Index j = first / (group * kPanel); j * group < factor_.count(); ++j) {
    if (j % 16 == 15) check_interrupt();
    solve_columns(rows, panels, piece(j, group, factor_.count()), first);
  }
}

Matrix Cholesky::solve_rows(const MatrixView& rows, Index group,
                            const std::function<void(Panels&)>& solve) const {
  Matrix result = Matrix::Zero(rows.rows(), size());
  result.leftCols(rows.cols()) = rows;
  const Index tasks = divide_up(rows.rows(), group);
  parallel_for(tasks, cycles_for(tasks * group * std::pow(size(), 2)), [&](Index task) {
    const auto [first, last] = piece(task, group, rows.rows());
    Panels panels(result.middleRows(first, last - first));
    solve(panels);
    for (Index p = 0; p < panels.count(); ++p) {
      const auto [begin, end] = piece(p, kPanel, last - first);
      result.middleRows(first + begin, end - begin) = panels.panel(p).topRows(end - begin);
    }
  });
  return result;
}

Matrix Cholesky::solve_lower(const MatrixView& rows) const {
  if (rows.rows() == 1) return forward(rows.row(0).transpose()).transpose();
  return solve_rows(rows, rows_per_task(rows.rows()),
                    [&](Panels& panels) { solve_lower(panels, {0, panels.count()}); });
}

Vector Cholesky::forward(const VectorView& x) const {
  Vector result = Vector::Zero(size());
  result.head(x.size()) = x;
  for (Index p = 0; p < factor_.count(); ++p) {
    double* own = &result[p * kPanel];
    (Column::load(own) - combine_columns(factor_.column(p, 0), result.data(), p * kPanel))
        .store(own);
    const double* square = factor_.column(p, p * kPanel);
    for (int k = 0; k < kPanel; ++k) {
      const double solved = own[k] *= inverse_pivots_[p * kPanel + k];
      for (int i = k + 1; i < kPanel; ++i) own[i] -= square[k * kPanel + i] * solved;
    }
  }
  return result;
}

void Cholesky::solve_upper(Panels& rows, Index panel) const {
  for (Index p = factor_.count() - 1; p >= 0; --p) {
    if (p % 256 == 255) check_interrupt();
    eliminate_backwards(rows.column(panel, 0), factor_.column(p, 0), p * kPanel,
                        &inverse_pivots_[p * kPanel]);
  }
}

Matrix Cholesky::solve_upper_rows(const MatrixView& rows) const {
  if (rows.rows() == 1) return solve_upper(rows.row(0)).transpose();
  return solve_rows(rows, kPanel, [&](Panels& panels) { solve_upper(panels, 0); });
}

Vector Cholesky::solve_upper(Vector x) const {
  x.conservativeResizeLike(Vector::Zero(size()));
  for (Index p = factor_.count() - 1; p >= 0; --p) {
    double* own = &x[p * kPanel];
    const double* square = factor_.column(p, p * kPanel);
    for (int k = kPanel - 1; k >= 0; --k) {
      const double solved = own[k] *= inverse_pivots_[p * kPanel + k];
      for (int i = 0; i < k; ++i) own[i] -= square[i * kPanel + k] * solved;
    }
    const Column solved = Column::load(own);
    const double* column = factor_.column(p, 0);
    for (Index j = 0; j < p * kPanel; ++j, column += kPanel) {
      x[j] -= sum(Column::load(column) * solved);
    }
  }
  return x;
}

Vector Cholesky::inverse_diagonal() const {
  Vector diagonal(size());
  parallel_for(factor_.blocks(), cycles_for(std::pow(size(), 3) / 3), [&](Index b) {
    const auto [first, last] = piece(b, kBlock, size());
    Panels rows(Matrix::Identity(size(), size()).middleRows(first, last - first));
    solve_lower(rows, {0, rows.count()}, first);
    for (Index p = 0; p < rows.count(); ++p) {
      diagonal.segment<kPanel>(first + p * kPanel) = rows.panel(p).rowwise().squaredNorm();
    }
  });
  return diagonal;
}

}  // namespace koksma
