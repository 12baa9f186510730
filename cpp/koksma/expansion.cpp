#include "koksma/expansion.h"

#include "koksma/parallel.h"

namespace koksma {
namespace {

constexpr double kLargestSquareForProducts = 8;

Vector medians(const Points& points) {
  Vector result = Vector::Zero(points.cols());
  for (Index j = 0; j < points.cols() && points.rows() > 0; ++j) {
    check_interrupt();
    Vector axis = points.col(j);
    std::nth_element(axis.begin(), axis.begin() + axis.size() / 2, axis.end());
    result[j] = axis[axis.size() / 2];
  }
  return result;
}

/// Room for `size` doubles: on the stack, or for wide models in a buffer that the thread keeps.
class Scratch {
 public:
  double* take(Index size) {
    if (size <= std::ssize(near_)) return near_;
    thread_local Vector far;
    if (far.size() < size) far.resize(size);
    return far.data();
  }

 private:
  alignas(64) double near_[2048];
};

}  // namespace

/// Mapped and scaled points, in panels.
struct Expansion::Queries {
  Index count, dimension;
  const double* squares;
  double* panels;

  double* point(Index i) const { return panels + i / kPanel * kPanel * dimension + i % kPanel; }
};

Expansion::Expansion(const Kernel& kernel, const Points& centers, const MatrixView& weights,
                     const VectorView& offsets, std::pair<double, double> range)
    : kernel_(kernel),
      origin_(Vector::Zero(dimension())),
      scales_(Vector::Ones(dimension())),
      offsets_(offsets),
      range_(range),
      centers_(0, 0),
      weights_(weights) {
  Matrix mapped = kernel.mapped(centers);
  std::visit(
      [&]<class Form>(const Form&) {
        if constexpr (kIsRadial<Form>) {
          origin_ = medians(mapped);
          scales_ = kernel.scales();
          mapped = (mapped.rowwise() - origin_.transpose()) * scales_.asDiagonal();
          const Vector squares = mapped.rowwise().squaredNorm();
          if (kIsSmoothRadial<Form> && dimension() > 2 &&
              (squares.array() <= kLargestSquareForProducts).all()) {
            center_squares_.emplace(squares);
          }
        }
      },
      kernel.form());
  centers_ = Panels(mapped);
}

template <int Q, bool ByProducts>
KOKSMA_HOT void Expansion::fill_distances(Range panels, const Queries& queries, double* out) const {
  const auto add_axis = [](const Column& total, const Column& a, double b, Index) {
    return ByProducts ? multiply_add(a, b, total) : multiply_add(a - b, a - b, total);
  };
  const Index d = dimension();
  const double* centers = centers_.column(panels.begin, 0);
  const double* squares = ByProducts ? center_squares_->column(0, 0) : nullptr;
  for (Index p = panels.begin; p < panels.end; ++p, centers += d * kPanel) {
    for (Index i = 0; i < queries.count; i += Q, out += Q * kPanel) {
      Tile<Q> tile = 0;
      if constexpr (ByProducts) {
        const Column own = Column::load(squares + p * kPanel);
        unrolled<Q>([&](int q) { set_column(tile, q, own + queries.squares[i + q]); });
      }
      fold_columns<Q>(tile, centers, queries.point(i), d, add_axis).store(out);
    }
  }
}

template <int Q>
void Expansion::fill_values(Range panels, const Queries& queries, double* out) const {
  std::visit(
      [&]<class Form>(const Form& form) {
        if constexpr (kIsRadial<Form>) {
          by_products() ? fill_distances<Q, true>(panels, queries, out)
                        : fill_distances<Q, false>(panels, queries, out);
          form.apply_profile(out, (panels.end - panels.begin) * queries.count);
        } else if constexpr (Q == 1) {
          [&]() KOKSMA_HOT {
            for (Index p = panels.begin; p < panels.end; ++p, out += kPanel) {
              form.template values<1>(centers_.column(p, 0), queries.point(0), kernel_.scales())
                  .store(out);
            }
          }();
        } else {
          for (Index p = panels.begin; p < panels.end; ++p) {
            for (Index i = 0; i < queries.count; i += kPanel, out += kPanel * kPanel) {
              kernel_.fill_columns(centers_.column(p, 0), queries.point(i), kPanel, out);
            }
          }
        }
      },
      kernel_.form());
}

template <int Q>
KOKSMA_HOT void Expansion::add_terms(Range panels, const double* values, Index count,
                                     double* sums) const {
  const Index k = outputs();
  const double* weights = weights_.column(0, 0);
  for (Index output = 0; output < k; ++output) {
    for (Index i = 0; i < count; i += Q, sums += Q * kLanes) {
      Packs<Q> totals = Packs<Q>::load(sums);
      for (Index p = panels.begin; p < panels.end; ++p) {
        add_weighted_rows(totals, Tile<Q>::load(values + ((p - panels.begin) * count + i) * kPanel),
                          weights + (p * k + output) * kPanel);
      }
      totals.store(sums);
    }
  }
}

template <int Q>
void Expansion::evaluate_group(const double* points, Index stride, Index count, double* out) const {
  const Index d = dimension(), k = outputs();
  // A register of running sums per output and point, then the points' squares, then their panels.
  Scratch scratch;
  double* const sums =
      scratch.take((k * kLanes + 1) * count + divide_up(count, kPanel) * kPanel * d);
  double* const squares = sums + k * count * kLanes;
  const Queries queries{count, d, squares, squares + count};

  std::fill(sums, squares, 0.0);
  for (Index i = 0; i < count; ++i) {
    double *to = queries.point(i), square = 0;
    for (Index j = 0; j < d; ++j, to += kPanel) {
      const double scaled = (kernel_.mapped(j, points[i * stride + j]) - origin_[j]) * scales_[j];
      *to = by_products() ? -2 * std::clamp(scaled, -1e100, 1e100) : scaled;
      square += *to * *to / 4;
    }
    squares[i] = square;
  }

  // Distances, kernel values and sums each want all the registers, so they meet in this buffer.
  alignas(64) double values[kBlock * kPanel];
  const Index span = Q == 1 ? kBlock : kBlock / count;
  for (Index p = 0; p < centers_.count(); p += span) {
    const Range panels{p, std::min(p + span, centers_.count())};
    fill_values<Q>(panels, queries, values);
    add_terms<Q>(panels, values, count, sums);
  }

  for (Index i = 0; i < count; ++i) {
    for (Index output = 0; output < k; ++output) {
      const double total = sum(Packs<1>::load(sums + (output * count + i) * kLanes));
      out[i * k + output] = std::clamp(offsets_[output] + total, range_.first, range_.second);
    }
  }
}

void Expansion::evaluate(const Points& points, Eigen::Ref<Matrix> out) const {
  const double point_cycles = double(centers_.rows() + kPanel) * (dimension() + 16) / (2 * kLanes);
  // A task of several groups keeps the cost of handing it out small beside few centers.
  const Index task_rows = kBlock * std::max<Index>(1, 20'000 / (kBlock * point_cycles));
  parallel_for(divide_up(points.rows(), task_rows), points.rows() * point_cycles, [&](Index task) {
    const Range rows = piece(task, task_rows, points.rows());
    Index i = rows.begin;
    while (const Index count = std::min<Index>(kBlock, (rows.end - i) / kPanel * kPanel)) {
      evaluate_group<kTile>(points.row(i).data(), points.outerStride(), count, out.row(i).data());
      i += count;
    }
    for (; i < rows.end; ++i) evaluate_one(points.row(i).data(), out.row(i).data());
  });
}

void Expansion::evaluate_one(const double* point, double* out) const {
  evaluate_group<1>(point, 0, 1, out);
}

}  // namespace koksma
