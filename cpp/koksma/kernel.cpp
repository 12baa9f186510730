#include "koksma/kernel.h"

#include <cmath>

#include "koksma/parallel.h"

namespace koksma {
namespace {

constexpr int Q = kKernelTile;

double pair_cycles(Index axes) { return double(axes + 10) / kLanes; }

}  // namespace

Kernel Kernel::matern(double nu, bool product, const VectorView& lengths, const MatrixView& warps) {
  const auto with = [&]<class Profile>(Profile profile) {
    const Vector scales = std::sqrt(Profile::kRate) / lengths.array();
    if constexpr (!std::is_same_v<Profile, Gaussian>) {
      if (product) return Kernel(Product<Profile>{profile}, scales);
    }
    return Kernel(Radial<Profile>{profile}, scales);
  };
  Kernel kernel = nu == 0.5        ? with(HalfIntegerMatern<1>{})
                  : nu == 1.5      ? with(HalfIntegerMatern<3>{})
                  : nu == 2.5      ? with(HalfIntegerMatern<5>{})
                  : std::isinf(nu) ? with(Gaussian{})
                                   : with(AnyMatern{MaternTable::of(nu)});
  for (const auto row : warps.rowwise()) kernel.warps_.emplace_back(row[0], row[1], row[2]);
  return kernel;
}

Kernel Kernel::anchored(const VectorView& anchors, const VectorView& slopes, double height) {
  Kernel kernel(AnchoredProduct{height}, slopes);
  kernel.origin_ = anchors;
  return kernel;
}

Kernel Kernel::wide_gaussians(const VectorView& lengths) {
  return {WideGaussian{}, std::sqrt(Gaussian::kRate) / lengths.array()};
}

Kernel Kernel::sigmoids(Index dimension) { return {SigmoidRidge{}, Vector::Ones(dimension)}; }

template <class Map>
Matrix Kernel::each_coordinate(const Points& points, Map map) const {
  Matrix result = points;
  for (auto row : result.rowwise()) {
    for (Index j = 0; j < dimension(); ++j) row[j] = map(j, row[j]);
  }
  return result;
}

Matrix Kernel::mapped(const Points& points) const {
  return each_coordinate(points, [&](Index j, double x) { return mapped(j, x); });
}

Matrix Kernel::unmapped(const Points& points) const {
  return each_coordinate(points, [&](Index j, double y) {
    return warps_.empty() ? y + origin_[j] : warps_[j].inverse(y + origin_[j]);
  });
}

Matrix Kernel::map_slopes(const Points& points) const {
  return each_coordinate(
      points, [&](Index j, double x) { return warps_.empty() ? 1 : warps_[j].slope(x); });
}

void Kernel::fill_columns(const double* a, const double* b, int count, double* out) const {
  std::visit(
      [&]<class F>(const F& form) KOKSMA_HOT {
        for (int l = 0; l < count; l += Q) {
          if constexpr (kIsRadial<F>) {
            squared_distances<Q>(a, b + l, scales_).store(out + l * kPanel);
          } else {
            form.template values<Q>(a, b + l, scales_).store(out + l * kPanel);
          }
        }
        if constexpr (kIsRadial<F>) form.apply_profile(out, count);
      },
      form_);
}

void Kernel::fill_panel(const Panels& x, Index p, const Panels& z, Index z_panels,
                        double* out) const {
  for (Index q = 0; q < z_panels; ++q) {
    fill_columns(x.column(p, 0), z.column(q, 0), kPanel, out + q * kPanel * kPanel);
  }
}

void Kernel::fill_matrix(const Points& x, const Points& z, Eigen::Ref<Matrix> out) const {
  const Panels centers(mapped(z));
  // A task takes a block of rows and up to `span` panels of columns.
  const Index span = 128, across = divide_up(centers.count(), span);
  const Index tasks = divide_up(x.rows(), kBlock) * across;
  parallel_for(tasks, out.size() * pair_cycles(x.cols()), [&](Index task) {
    const auto [begin, end] = piece(task / across, kBlock, x.rows());
    const Range panels = piece(task % across, span, centers.count());
    const Panels queries(mapped(x.middleRows(begin, end - begin)));
    Eigen::Matrix<double, kBlock, kPanel, Eigen::RowMajor> values;
    for (Index p = panels.begin; p < panels.end; ++p) {
      fill_panel(centers, p, queries, queries.count(), values.data());
      const auto [left, right] = piece(p, kPanel, z.rows());
      if (right - left == kPanel) {
        out.middleCols<kPanel>(left).middleRows(begin, end - begin) = values.topRows(end - begin);
      } else {
        out.block(begin, left, end - begin, right - left) =
            values.topLeftCorner(end - begin, right - left);
      }
    }
  });
}

Matrix Kernel::weighted_gradients(const Points& x, const Points& z, const MatrixView& weights,
                                  bool squared) const {
  const Index d = dimension();
  const Panels centers(mapped(z));
  const bool is_shared = weights.rows() == 1;
  const Panels shared(weights.topRows(is_shared).transpose());
  Matrix gradients = map_slopes(x);
  const double cycles = 2.0 * x.rows() * z.rows() * pair_cycles(d);
  const Index group = x.rows() > 4 * kPanel ? kPanel : Q;
  parallel_for(divide_up(x.rows(), group), cycles, [&](Index task) {
    const Index begin = task * group, end = std::min(begin + group, x.rows());
    const Panels queries(mapped(x.middleRows(begin, end - begin)));
    // Column i holds the weights for query i.
    const Panels own(
        weights.middleRows(is_shared ? 0 : begin, is_shared ? 0 : end - begin).transpose());
    std::vector<Packs<1>> totals(kPanel * d, 0);
    std::visit(
        [&](const auto& form) KOKSMA_HOT {
          alignas(Pack) double factors[kPanel * kPanel], values[kPanel * kPanel];
          const double* b = queries.column(0, 0);
          const int count = end - begin;
          for (Index p = 0; p < centers.count(); ++p) {
            const double* a = centers.column(p, 0);
            for (int i = 0; i < count; i += Q) {
              form.template factors<Q>(a, b + i, scales_).store(factors + i * kPanel);
            }
            if (squared) fill_columns(a, b, group, values);
            for (int i = 0; i < count; ++i) {
              Column factor = Column::load(factors + i * kPanel) *
                              Column::load(is_shared ? shared.column(p, 0) : own.column(p, i));
              if (squared) factor = 2 * factor * Column::load(values + i * kPanel);
              Packs<1>* total = &totals[i * d];
              for (Index j = 0; j < d; ++j) {
                const Column slope = form.derivative(a, b + i, j, scales_);
                unrolled<kPanelPacks>([&](int k) {
                  total[j] = multiply_add(part(factor, k), part(slope, k), total[j]);
                });
              }
            }
          }
          for (Index i = begin; i < end; ++i) {
            for (Index j = 0; j < d; ++j) {
              double total = sum(totals[(i - begin) * d + j]);
              for (int k = 0; k < form.kScalePower; ++k) total *= scales_[j];
              gradients(i, j) *= total;
            }
          }
        },
        form_);
  });
  return gradients;
}

}  // namespace koksma
