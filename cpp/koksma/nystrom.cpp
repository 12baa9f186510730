#include "koksma/nystrom.h"

#include <cmath>

#include "koksma/panel_products.h"
#include "koksma/parallel.h"
#include "koksma/tikhonov.h"

namespace koksma {
namespace {

/// Rows whose features are held at once.
constexpr Index kTileRows = 32 * kBlock;
/// A sum over rows is cut into at most this many parts, whatever the number of threads.
constexpr Index kMostParts = 128;

/// Adds `sign` times A A' to the blocks of `total` on and below the diagonal, for the first `depth`
/// columns.
void add_lower_products(const Panels& a, Index depth, Eigen::Ref<Matrix> total, double sign = 1) {
  const Index blocks = a.blocks();
  parallel_for(blocks * blocks, cycles_for(double(depth) * total.size()), [&](Index task) {
    const Index row_block = task / blocks, column_block = task % blocks;
    if (column_block > row_block) return;
    const Range rows = a.block(row_block), columns = a.block(column_block);
    Panels negated(Eigen::Matrix<double, kBlock, kBlock>::Zero());
    subtract_products(a, rows, a, columns, {0, depth}, [&](Index p, Index q) {
      return q <= p ? negated.column(p - rows.begin, (q - columns.begin) * kPanel) : nullptr;
    });
    const auto [first, last] = piece(column_block, kBlock, total.cols());
    for (Index p = rows.begin; p < rows.end; ++p) {
      const auto [begin, end] = piece(p, kPanel, total.rows());
      total.block(begin, first, end - begin, last - first) -=
          sign * negated.panel(p - rows.begin).topLeftCorner(end - begin, last - first);
    }
  });
}

/// Copies the lower triangle to the upper, in blocks that stay in the cache.
void mirror_lower(Eigen::Ref<Matrix> matrix) {
  parallel_for(divide_up(matrix.rows(), kBlock), matrix.size(), [&](Index b) {
    const auto [first, last] = piece(b, kBlock, matrix.rows());
    for (Index j = first + 1; j < matrix.cols(); ++j) {
      for (Index i = first; i < std::min(last, j); ++i) matrix(i, j) = matrix(j, i);
    }
  });
}

/// Adds the weighted rows of each column of a panel to that column's register in `sums`.
KOKSMA_HOT void add_column_sums(const double* panel, const double* row_weights, Index count,
                                double* __restrict sums) {
  for (Index j = 0; j < count; ++j) {
    Packs<1> total = Packs<1>::load(sums + j * kLanes);
    add_weighted_rows<1>(total, Column::load(panel + j * kPanel), row_weights);
    total.store(sums + j * kLanes);
  }
}

/// The kernel between a panel of points and all centers. For a radial kernel, points are shifted to
/// the first center and scaled before they are subtracted, which saves a fifth of the time.
class CrossPanel {
 public:
  CrossPanel(const Kernel& kernel, const Points& centers)
      : kernel_(kernel),
        is_radial_(std::visit([]<class F>(const F&) { return kIsRadial<F>; }, kernel.form())),
        origin_(kernel.mapped(centers.topRows(1))),
        centers_(prepared(centers)) {}

  Index columns() const { return centers_.rows(); }

  void fill(const Points& points, double* out) const {
    const Panels panel(prepared(points));
    const auto add_axis = [](const Column& total, const Column& x, double z, Index) {
      return multiply_add(x - z, x - z, total);
    };
    const auto fill_with = [&]<class F>(const F& form) KOKSMA_HOT {
      if constexpr (kIsRadial<F>) {
        const double *own = panel.column(0, 0), *others = centers_.column(0, 0);
        const Index d = panel.columns(), panels = centers_.count();
        for (Index q = 0; q < panels; q += kBlockPanels) {
          double* const block = out;
          for (Index p = q; p < std::min(q + kBlockPanels, panels); ++p, others += d * kPanel) {
            for (int l = 0; l < kPanel; l += kKernelTile, out += kKernelTile * kPanel) {
              fold_columns<kKernelTile>(0, own, others + l, d, add_axis).store(out);
            }
          }
          form.apply_profile(block, (out - block) / kPanel);
        }
      } else {
        kernel_.fill_panel(panel, 0, centers_, centers_.count(), out);
      }
    };
    std::visit(fill_with, kernel_.form());
  }

 private:
  Matrix prepared(const Points& points) const {
    const Matrix mapped = kernel_.mapped(points);
    if (!is_radial_) return mapped;
    const Matrix scaled = (mapped.rowwise() - origin_.row(0)) * kernel_.scales().asDiagonal();
    return scaled.cwiseMin(1e150).cwiseMax(-1e150);
  }

  const Kernel& kernel_;
  bool is_radial_;
  Matrix origin_;
  Panels centers_;
};

}  // namespace

NystromBasis::NystromBasis(const Kernel& kernel, const Points& centers, double jitter)
    : kernel_(kernel),
      rank_(centers.rows()),
      centers_(kernel.mapped(centers)),
      factor_(factorize_gram(kernel, centers_, Vector::Constant(rank_, jitter))) {}

Panels NystromBasis::block_features(const Points& points, Index spare) const {
  const Panels block(kernel_.mapped(points));
  Panels rows(block.rows(), factor_.size() + spare);
  for (Index p = 0; p < rows.count(); ++p) {
    kernel_.fill_panel(block, p, centers_, centers_.count(), rows.column(p, 0));
  }
  factor_.solve_lower(rows, {0, rows.count()});
  return rows;
}

Matrix NystromBasis::features(const Points& points) const {
  Matrix result(points.rows(), rank_);
  const double cycles = cycles_for(points.rows() * std::pow(rank_ + 50, 2));
  parallel_for(divide_up(points.rows(), kBlock), cycles, [&](Index task) {
    const auto [first, last] = piece(task, kBlock, points.rows());
    const Panels rows = block_features(points.middleRows(first, last - first), 0);
    for (Index p = 0; p < rows.count(); ++p) {
      const auto [begin, end] = piece(p, kPanel, last - first);
      result.middleRows(first + begin, end - begin) =
          rows.panel(p).topLeftCorner(end - begin, rank_);
    }
  });
  return result;
}

Matrix NystromBasis::whiten(const MatrixView& rows) const {
  return factor_.solve_lower(rows).leftCols(rank_);
}

Matrix NystromBasis::center_weights(const MatrixView& rows) const {
  return factor_.solve_upper_rows(rows).leftCols(rank_);
}

Matrix NystromBasis::summarize(const Points& points, const MatrixView& values,
                               const VectorView& weights) const {
  const Index extra = 1 + values.cols(), size = rank_ + extra;
  Matrix total = Matrix::Zero(size, size);
  Panels terms(size, kTileRows);  // One column per row of the tile.
  for (Index start = 0; start < points.rows(); start += kTileRows) {
    const Index count = std::min(kTileRows, points.rows() - start);
    const double cycles = cycles_for(count * std::pow(rank_ + 50, 2));
    parallel_for(divide_up(count, kBlock), cycles, [&](Index task) {
      const auto [first, last] = piece(task, kBlock, count);
      Panels rows = block_features(points.middleRows(start + first, last - first), extra + kPanel);
      for (Index p = 0; p < rows.count(); ++p) {
        const auto [begin, end] = piece(p, kPanel, last - first);
        const Index row = start + first + begin, height = end - begin;
        auto panel = rows.panel(p);
        panel.rightCols(panel.cols() - rank_).setZero();
        panel.col(rank_).setOnes();
        panel.block(0, rank_ + 1, height, values.cols()) = values.middleRows(row, height);
        Eigen::Matrix<double, kPanel, 1> roots = Eigen::Matrix<double, kPanel, 1>::Zero();
        roots.head(height) = weights.segment(row, height).cwiseSqrt();
        for (Index q = 0; q < terms.count(); ++q) {
          terms.panel(q).middleCols<kPanel>(first + begin) =
              (roots.asDiagonal() * panel.middleCols<kPanel>(q * kPanel)).transpose();
        }
      }
    });
    add_lower_products(terms, count, total);
  }
  mirror_lower(total);
  return total;
}

Matrix gram(const MatrixView& a) {
  Matrix total = Matrix::Zero(a.cols(), a.cols());
  for (Index start = 0; start < a.rows(); start += kTileRows) {
    const Index count = std::min(kTileRows, a.rows() - start);
    add_lower_products(Panels(a.middleRows(start, count).transpose()), count, total);
  }
  mirror_lower(total);
  return total;
}

void subtract_row_products(Eigen::Ref<Matrix> matrix, const MatrixView& a, const VectorView& v) {
  add_lower_products(Panels(a), a.cols(), matrix, -1);
  add_lower_products(Panels(v), 1, matrix);
  mirror_lower(matrix);
}

Matrix residual_sums(const Kernel& kernel, const Points& centers, const MatrixView& functions,
                     const Points& points, const MatrixView& values, const MatrixView& weights) {
  const Index m = centers.rows(), outputs = functions.rows();
  const CrossPanel values_at(kernel, centers);
  const Index blocks = divide_up(points.rows(), kBlock);
  const Index most_parts = std::max<Index>(8, kMostParts / outputs);
  const Index part_rows = kBlock * std::max<Index>(4, divide_up(blocks, most_parts));
  std::vector<Matrix> parts(divide_up(points.rows(), part_rows));
  const double cycles = double(points.rows()) * m * (points.cols() + 10 + outputs) / kLanes;
  parallel_for(parts.size(), cycles, [&](Index task) {
    const Range rows = piece(task, part_rows, points.rows());
    Matrix sums = Matrix::Zero(outputs * (m + 2), kLanes);
    Panels cross(kPanel, values_at.columns());
    for (Index first = rows.begin; first < rows.end; first += kPanel) {
      if (first % (64 * kPanel) == 0) check_interrupt();
      const Index count = std::min<Index>(kPanel, rows.end - first);
      values_at.fill(points.middleRows(first, count), cross.column(0, 0));
      for (Index k = 0; k < outputs; ++k) {
        double fitted[kPanel], pulls[kPanel] = {};
        combine_columns(cross.column(0, 0), functions.row(k).data(), m).store(fitted);
        for (Index i = 0; i < count; ++i) {
          const double residual = values(first + i, k) - functions(k, m) - fitted[i];
          pulls[i] = weights(first + i, k) * residual;
          sums(k * (m + 2) + m, 0) += pulls[i];
          sums(k * (m + 2) + m + 1, 0) += pulls[i] * residual;
        }
        add_column_sums(cross.column(0, 0), pulls, m, sums.row(k * (m + 2)).data());
      }
    }
    const Vector totals = sums.rowwise().sum();
    parts[task] = Eigen::Map<const Matrix>(totals.data(), outputs, m + 2);
  });
  Matrix total = Matrix::Zero(outputs, m + 2);
  for (const Matrix& part : parts) total += part;
  return total;
}

}  // namespace koksma
