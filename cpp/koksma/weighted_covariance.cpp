#include "koksma/weighted_covariance.h"

#include "koksma/cholesky.h"
#include "koksma/panel_products.h"
#include "koksma/parallel.h"

namespace koksma {

WeightedCovariance::WeightedCovariance(const std::optional<Kernel>& kernel, const Points& points,
                                       const MatrixView& a, const MatrixView& b,
                                       const VectorView& weights)
    : size_(points.rows()), lower_(size_, size_, Panels::Shape::lower) {
  const Panels mapped(kernel ? kernel->mapped(points) : Matrix(points));
  const Panels less(a), more(b), negated_more(-b);
  const Vector w = padded(weights);
  const double operations = double(size_) * size_ * (a.cols() + b.cols() + 50);
  parallel_for(lower_.blocks(), cycles_for(operations), [&](Index task) {
    const Index block = lower_.blocks() - 1 - task;  // The longest first.
    const Range rows = lower_.block(block);
    for (Index p = rows.begin; p < rows.end; ++p) {
      if (kernel) {
        kernel->fill_panel(mapped, p, mapped, p + 1, lower_.column(p, 0));
      } else {
        lower_.panel(p).setZero();
      }
    }
    for (Index earlier = 0; earlier <= block; ++earlier) {
      const Range columns = lower_.block(earlier);
      subtract_products(less, rows, less, columns, {0, a.cols()}, squares_of(lower_));
      subtract_products(more, rows, negated_more, columns, {0, b.cols()}, squares_of(lower_));
    }
    for (Index p = rows.begin; p < rows.end; ++p) {
      const Column own = Column::load(&w[p * kPanel]);
      for (Index k = 0; k < lower_.stored(p).end; ++k) {
        (Column::load(lower_.column(p, k)) * own * w[k]).store(lower_.column(p, k));
      }
    }
  });
}

Vector WeightedCovariance::padded(const VectorView& x) const {
  Vector result = Vector::Zero(lower_.rows());
  result.head(size_) = x;
  return result;
}

double WeightedCovariance::largest_diagonal() const {
  double largest = 0;
  for (Index i = 0; i < size_; ++i) largest = std::max(largest, std::abs(lower_(i, i)));
  return largest;
}

Vector WeightedCovariance::times(const VectorView& vector) const {
  const Vector x = padded(vector);
  // One pass serves each entry and its mirror image, whose sums wait in lanes.
  Vector result(x.size());
  Matrix mirrored = Matrix::Zero(x.size(), kLanes);
  for (Index p = 0; p < lower_.count(); ++p) {
    const Column own = Column::load(&x[p * kPanel]);
    const double* entries = lower_.column(p, 0);
    Column total = 0;
    for (Index k = 0; k < (p + 1) * kPanel; ++k, entries += kPanel) {
      const Column column = Column::load(entries), terms = column * own;
      total = multiply_add(column, x[k], total);
      if (k >= p * kPanel) continue;
      double* lanes = mirrored.row(k).data();
      (Packs<1>::load(lanes) + part(terms, 0) + (part(terms, 1) + part(terms, 2))).store(lanes);
    }
    total.store(&result[p * kPanel]);
  }
  return (result + mirrored.rowwise().sum()).head(size_);
}

double WeightedCovariance::shifted_form(double shift, const VectorView& x) const {
  Panels matrix(size_, size_, Panels::Shape::lower);
  parallel_for(matrix.count(), double(size_) * size_,
               [&](Index p) { matrix.panel(p) = -lower_.panel(p); });
  for (Index i = 0; i < size_; ++i) matrix(i, i) += shift;
  return Cholesky(std::move(matrix), size_).solve_lower(x.transpose()).squaredNorm();
}

}  // namespace koksma
