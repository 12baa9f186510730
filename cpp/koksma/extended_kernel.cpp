#include "koksma/extended_kernel.h"

#include "koksma/parallel.h"

namespace koksma {
namespace {

ExtendedColumn exact_difference(const double* a, const double* b, Index j) {
  return ExtendedColumn::exact_sum(Column::load(a + j * kPanel), -b[j * kPanel]);
}

void check_now_and_then(Index step) {
  if (step % 1024 == 1023) check_interrupt();
}

}  // namespace

ExtendedKernel ExtendedKernel::matern(double nu, bool product, const VectorView& lengths) {
  ExtendedKernel kernel(product && !std::isinf(nu) ? Shape::product : Shape::radial,
                        lengths.size());
  kernel.profile_ = ExtendedProfile::of(nu);
  for (Index j = 0; j < lengths.size(); ++j) {
    const bool ignored = std::isinf(lengths[j]);
    kernel.powers_[j] = ignored ? 0 : std::ldexp(1.0, -std::ilogb(lengths[j]));
    const double rest = ignored ? 1 : lengths[j] * kernel.powers_[j];
    kernel.rates_.push_back(1.0 / DoubleDouble::exact_product(rest, rest));
  }
  return kernel;
}

ExtendedKernel ExtendedKernel::anchored(const VectorView& slopes, double height) {
  ExtendedKernel kernel(Shape::anchored, slopes.size());
  kernel.height_ = height;
  for (Index j = 0; j < slopes.size(); ++j) {
    kernel.powers_[j] = slopes[j] > 0 ? std::ldexp(1.0, std::ilogb(slopes[j])) : 0;
    kernel.rates_.push_back(slopes[j] > 0 ? slopes[j] / kernel.powers_[j] : 0);
  }
  return kernel;
}

// u has a relative error of d + 6 operations, and |u dK/du| <= 1 / e.
double ExtendedKernel::error() const {
  const double profile = profile_ ? profile_->error() : 0;
  return profile * (shape_ == Shape::product ? dimension() : 1) + 8 * dimension() * 0x1p-103;
}

double ExtendedKernel::cycles() const {
  return (15.0 * dimension() + 150 * (shape_ == Shape::product ? dimension() : 1)) / kLanes;
}

ExtendedColumn ExtendedKernel::axis_square(const double* a, const double* b, Index j) const {
  const ExtendedColumn step = exact_difference(a, b, j);
  return step * step * ExtendedColumn(rates_[j]);
}

ExtendedColumn ExtendedKernel::squared_distances(const double* a, const double* b) const {
  ExtendedColumn total = axis_square(a, b, 0);
  for (Index j = 1; j < dimension(); ++j) total = total + axis_square(a, b, j);
  return total;
}

KOKSMA_HOT ExtendedColumn ExtendedKernel::values(const double* a, const double* b) const {
  if (shape_ == Shape::radial) return profile_->value(squared_distances(a, b));
  ExtendedColumn product(height_);
  for (Index j = 0; j < dimension(); ++j) {
    if (shape_ == Shape::product) {
      product = product * profile_->value(axis_square(a, b, j));
    } else {
      const double z = b[j * kPanel];
      const Column toward = Column::load(a + j * kPanel) * (z > 0 ? 1 : -1);
      const Column shared = min(0.5 * (toward + abs(toward)), std::abs(z));
      product = product * (ExtendedColumn::exact_product(shared, rates_[j].high) + Column(1));
    }
  }
  return product;
}

void ExtendedKernel::add_values(const double* a, const Panels& centers, const MatrixView& weights,
                                Range range, ExtendedColumn* totals) const {
  for (Index l = range.begin; l < range.end; ++l) {
    const ExtendedColumn column = values(a, &centers(l, 0));
    for (Index k = 0; k < weights.cols(); ++k) {
      totals[k] = multiply_add(column, Column(weights(l, k)), totals[k]);
    }
    check_now_and_then(l);
  }
}

ExtendedMatrix ExtendedKernel::sums(const Points& centers, const MatrixView& weights,
                                    const Points& queries) const {
  const Panels sources = panels(centers), targets = panels(queries);
  Matrix high(queries.rows(), weights.cols()), low(queries.rows(), weights.cols());
  parallel_for(targets.count(), cycles() * centers.rows() * queries.rows(), [&](Index p) {
    std::vector<ExtendedColumn> totals(weights.cols());
    add_values(targets.column(p, 0), sources, weights, {0, centers.rows()}, totals.data());
    const auto [begin, end] = piece(p, kPanel, queries.rows());
    for (Index i = begin; i < end; ++i) {
      for (Index k = 0; k < weights.cols(); ++k) {
        high(i, k) = totals[k].high[i - begin];
        low(i, k) = totals[k].low[i - begin];
      }
    }
  });
  return {high, low};
}

Matrix ExtendedKernel::gradients(const Points& centers, const VectorView& weights,
                                 const Points& queries) const {
  const Index d = dimension();
  const Panels sources = panels(centers), targets = panels(queries);
  Matrix result(queries.rows(), d);
  parallel_for(targets.count(), 2 * cycles() * centers.rows() * queries.rows(), [&](Index p) {
    const double* a = targets.column(p, 0);
    std::vector<ExtendedColumn> totals(d);
    for (Index l = 0; l < centers.rows(); ++l) {
      const double* b = &sources(l, 0);
      const ExtendedColumn shared =
          (shape_ == Shape::radial ? profile_->slope(squared_distances(a, b)) : values(a, b)) *
          Column(weights[l]);
      for (Index j = 0; j < d; ++j) {
        ExtendedColumn factor = shared;
        if (shape_ == Shape::product) {
          const ExtendedColumn u = axis_square(a, b, j);
          factor = factor * profile_->slope(u) / (profile_->value(u) + Column(1e-60));
        }
        totals[j] = multiply_add(factor, exact_difference(a, b, j), totals[j]);
      }
      check_now_and_then(l);
    }
    const auto [begin, end] = piece(p, kPanel, queries.rows());
    for (Index i = begin; i < end; ++i) {
      for (Index j = 0; j < d; ++j) {
        result(i, j) = 2 * totals[j].high[i - begin] * rates_[j].high * powers_[j];
      }
    }
  });
  return result;
}

ExtendedMatrix ExtendedKernel::pair_sums(const Points& centers, const MatrixView& weights,
                                         Range rows) const {
  const Index n = centers.rows(), outputs = weights.cols(), first = rows.begin / kPanel;
  const Index count = divide_up(rows.end, kPanel) - first;
  const Panels points = panels(centers);
  std::vector<DoubleDouble> parts(count * outputs);
  parallel_for(count, cycles() * count * kPanel * (n - rows.begin) / 2, [&](Index task) {
    const auto [begin, end] = piece(first + task, kPanel, n);
    const double* a = points.column(first + task, 0);
    std::vector<ExtendedColumn> totals(outputs);
    add_values(a, points, weights, {end, n}, totals.data());
    for (ExtendedColumn& total : totals) total = {2 * total.high, 2 * total.low};
    add_values(a, points, weights, {begin, end}, totals.data());
    for (Index k = 0; k < outputs; ++k) {
      DoubleDouble& part = parts[task * outputs + k];
      for (Index i = begin; i < end; ++i) part = part + entry(totals[k], i - begin) * weights(i, k);
    }
  });
  Matrix high(1, outputs), low(1, outputs);
  for (Index k = 0; k < outputs; ++k) {
    DoubleDouble total;
    for (Index task = 0; task < count; ++task) total = total + parts[task * outputs + k];
    high(0, k) = total.high;
    low(0, k) = total.low;
  }
  return {high, low};
}

}  // namespace koksma
