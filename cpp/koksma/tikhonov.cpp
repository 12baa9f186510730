#include "koksma/tikhonov.h"

#include <cmath>
#include <random>

#include "koksma/panel_products.h"
#include "koksma/parallel.h"

namespace koksma {

Cholesky factorize_gram(const Kernel& kernel, const Panels& points, const VectorView& ridge,
                        const Cholesky* known, Index known_panels) {
  const auto fill = [&](Panels& matrix, Index p) {
    kernel.fill_panel(points, p, points, p + 1, matrix.column(p, 0));
    const auto [begin, end] = piece(p, kPanel, ridge.size());
    for (Index i = begin; i < end; ++i) matrix(i, i) += ridge[i];
  };
  return {Panels(points.rows(), points.rows(), Panels::Shape::lower), ridge.size(), fill, known,
          known_panels};
}

Panels lower_triangle(const MatrixView& matrix) {
  const Index size = divide_up(matrix.rows(), kPanel) * kPanel;
  Panels lower(size, size, Panels::Shape::lower);
  for (Index p = 0; p < lower.count(); ++p) {
    const auto [begin, end] = piece(p, kPanel, matrix.rows());
    lower.panel(p).setZero().topLeftCorner(end - begin, end) =
        matrix.block(begin, 0, end - begin, end);
  }
  return lower;
}

TikhonovSystem::TikhonovSystem(const Kernel& kernel, const Points& points, const VectorView& ridge,
                               bool offset, const TikhonovSystem* earlier)
    : kernel_(kernel),
      size_(points.rows()),
      points_(kernel.mapped(points)),
      factor_(factorize_gram(kernel, points_, ridge, earlier ? &earlier->factor_ : nullptr,
                             earlier ? earlier->size_ / kPanel : 0)) {
  set_constant(Vector::Constant(size_, offset));
}

TikhonovSystem::TikhonovSystem(const MatrixView& matrix, const VectorView& constant)
    : size_(matrix.rows()), points_(0, 0), factor_(lower_triangle(matrix), size_) {
  set_constant(constant);
}

void TikhonovSystem::set_constant(const VectorView& constant) {
  offset_direction_ = Vector::Zero(factor_.size());
  if (constant.isZero(0)) return;
  offset_direction_ = factor_.forward(constant);
  offset_deviation_ = 1 / offset_direction_.norm();
  offset_direction_ *= offset_deviation_;
}

Vector TikhonovSystem::padded(const VectorView& vector) const {
  Vector result = Vector::Zero(factor_.size());
  result.head(size_) = vector;
  return result;
}

TikhonovSystem::Solution TikhonovSystem::solve(const VectorView& values) const {
  Vector white = factor_.forward(values);
  const double along_offset = white.dot(offset_direction_);
  white -= along_offset * offset_direction_;
  return {factor_.solve_upper(white).head(size_), along_offset * offset_deviation_,
          white.squaredNorm()};
}

double TikhonovSystem::log_determinant() const {
  return factor_.log_determinant() - (offset_deviation_ > 0 ? 2 * std::log(offset_deviation_) : 0);
}

// P = A^-1 - u u', where u = L'^-1 offset_direction_.
Vector TikhonovSystem::precision_diagonal() const {
  const Vector u = factor_.solve_upper(offset_direction_);
  return (factor_.inverse_diagonal() - u.cwiseAbs2()).head(size_);
}

Vector TikhonovSystem::variance(const Points& queries, const VectorView& prior) const {
  Vector result(queries.rows());
  if (queries.rows() == 1) {  // A vector takes a fraction of the time of a panel.
    const Panels query(kernel_.value().mapped(queries));
    Matrix cross(1, points_.rows());
    for (Index p = 0; p < points_.count(); ++p) {
      double tile[kKernelTile * kPanel];
      kernel_->fill_columns(points_.column(p, 0), query.column(0, 0), kKernelTile, tile);
      std::copy_n(tile, kPanel, &cross(0, p * kPanel));
    }
    const Explained parts = explained(cross.leftCols(size_));
    result[0] = prior[0] - parts.white.squaredNorm() + parts.offset_share.squaredNorm();
    return result.cwiseMax(0);
  }
  const Index group = rows_per_task(queries.rows());
  const double cycles = queries.rows() * std::pow(factor_.size() + 100, 2) / (4 * kLanes);
  parallel_for(divide_up(queries.rows(), group), cycles, [&](Index task) {
    const auto [begin, end] = piece(task, group, queries.rows());
    const Panels block(kernel_.value().mapped(queries.middleRows(begin, end - begin)));
    Panels rows(block.rows(), factor_.size());
    for (Index p = 0; p < rows.count(); ++p) {
      kernel_->fill_panel(block, p, points_, points_.count(), rows.column(p, 0));
      rows.panel(p).rightCols(factor_.size() - size_).setZero();
    }
    factor_.solve_lower(rows, {0, rows.count()});

    Eigen::Array<double, kBlock, 1> variances = Eigen::Array<double, kBlock, 1>::Zero();
    variances.head(end - begin) = prior.segment(begin, end - begin);
    for (Index p = 0; p < rows.count(); ++p) {
      Column rest = Column::load(&variances[p * kPanel]), from_offset = offset_deviation_;
      for (Index k = 0; k < size_; ++k) {
        const Column white = Column::load(rows.column(p, k));
        rest = multiply_subtract(white, white, rest);
        from_offset = multiply_subtract(white, offset_direction_[k], from_offset);
      }
      multiply_add(from_offset, from_offset, rest).store(&variances[p * kPanel]);
    }
    result.segment(begin, end - begin) = variances.head(end - begin).max(0);
  });
  return result;
}

TikhonovSystem::Explained TikhonovSystem::explained(const MatrixView& cross) const {
  Explained result{factor_.solve_lower(cross), {}};
  result.offset_share = offset_deviation_ - (result.white * offset_direction_).array();
  return result;
}

Matrix TikhonovSystem::prediction_weights(const MatrixView& cross) const {
  Explained parts = explained(cross);
  parts.white.noalias() += parts.offset_share * offset_direction_.transpose();
  return factor_.solve_upper_rows(parts.white).leftCols(size_);
}

// P = L'^-1 (I - o o') L^-1, where o is offset_direction_. Each row of the identity goes to one
// probe with a random sign, so only rows that share a probe add to the variance.
Panels TikhonovSystem::precision_root(Index probes) const {
  static const std::vector<double> signs = [] {
    std::mt19937 generator;
    std::vector<double> drawn(4099);
    for (double& sign : drawn) sign = generator() % 2 ? 1 : -1;
    return drawn;
  }();
  Panels root(size_, divide_up(probes, kPanel) * kPanel);
  const double cycles = cycles_for(probes * std::pow(size_ + 20, 2));
  parallel_for(root.columns() / kPanel, cycles, [&](Index task) {
    const auto [begin, end] = piece(task, kPanel, probes);
    const auto each_entry = [&, begin = begin, end = end](auto visit) {
      for (Index probe = begin; probe < end; ++probe) {
        for (Index i = probe; i < size_; i += probes)
          visit(probe - begin, i, signs[i % signs.size()]);
      }
    };
    Eigen::Matrix<double, kPanel, 1> along_offset = Eigen::Matrix<double, kPanel, 1>::Zero();
    each_entry(
        [&](Index k, Index i, double sign) { along_offset[k] -= sign * offset_direction_[i]; });
    Panels rows(kPanel, factor_.size());
    rows.panel(0) = along_offset.lazyProduct(offset_direction_.transpose());
    each_entry([&](Index k, Index i, double sign) { rows(k, i) += sign; });
    factor_.solve_upper(rows, 0);
    for (Index p = 0; p < root.count(); ++p) {
      root.panel(p).middleCols<kPanel>(begin) =
          rows.panel(0).middleCols<kPanel>(p * kPanel).transpose();
    }
  });
  return root;
}

TikhonovSystem::Derivatives TikhonovSystem::derivatives(const VectorView& weights,
                                                        const VectorView& ridge_change,
                                                        const Tangents& tangents,
                                                        Index probes) const {
  const Index d = tangents.count();
  const Vector c = padded(weights), change = padded(ridge_change);
  const Panels root = precision_root(probes);

  Derivatives result{Vector::Zero(d + 1), {}, {}};
  Matrix products(d + 1, factor_.size());  // dA c, one parameter per row
  if (d > 0) {
    const GramDerivatives sums = gram_derivatives(kernel_.value(), points_, tangents, root, c);
    result.log_determinant.head(d) = sums.traces;
    products.topRows(d) = sums.products;
  }
  for (Index p = 0; p < root.count(); ++p) {
    result.log_determinant[d] +=
        root.panel(p).cwiseAbs2().rowwise().sum().dot(change.segment<kPanel>(p * kPanel));
  }
  products.row(d) = change.cwiseProduct(c);
  products.rightCols(factor_.size() - size_).setZero();
  Matrix white = factor_.solve_lower(products);
  for (auto row : white.rowwise())
    row -= row.dot(offset_direction_) * offset_direction_.transpose();
  result.quadratic = -products.lazyProduct(c);
  result.information = white.lazyProduct(white.transpose());
  return result;
}

}  // namespace koksma
