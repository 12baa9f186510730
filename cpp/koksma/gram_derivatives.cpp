#include "koksma/gram_derivatives.h"

#include <optional>

#include "koksma/panel_products.h"
#include "koksma/parallel.h"

namespace koksma {
namespace {

/// The sums of some squares of the matrix and of their mirror images, before the axes are scaled.
class Part {
 public:
  Part(const Panels& points, const Tangents& tangents, const Panels& root, const Vector& c)
      : products(points.rows(), tangents.count()),
        traces(tangents.count(), 0),
        points_(points),
        tangents_(tangents),
        root_(root),
        c_(c),
        mirrored_(tangents.count() * kPanel, 0) {
    for (Index p = 0; p < products.count(); ++p) products.panel(p).setZero();
  }

  /// Adds the squares on and below the diagonal whose columns are the points of panel q.
  template <class Form>
  void add_columns(const Form& form, const Vector& scales, Index q) {
    for (Index p = q; p < points_.count(); ++p) add_square(form, scales, p, q);
    double* own = products.column(q, 0);
    for (Packs<1>& lanes : mirrored_) *own++ += sum(std::exchange(lanes, 0));
  }

  Panels products;
  /// Half of each trace, negated.
  std::vector<Column> traces;

 private:
  template <class Form>
  KOKSMA_HOT void add_square(const Form& form, const Vector& scales, Index p, Index q) {
    const double *a = points_.column(p, 0), *b = points_.column(q, 0);
    const double *row_weights = &c_[p * kPanel], *column_weights = &c_[q * kPanel];
    alignas(Pack) double factors[kPanel * kPanel], negated[kPanel * kPanel];
    for (int l = 0; l < kPanel; l += kTile) {
      minus_products(0, root_.column(p, 0), root_.column(q, 0) + l, root_.columns())
          .store(negated + l * kPanel);
    }
    const double share = p == q ? 0.5 : 1;  // A diagonal square is its own mirror image.
    for (int l = 0; l < kPanel; l += kKernelTile) {
      (form.template factors<kKernelTile>(a, b + l, scales) * share).store(factors + l * kPanel);
    }
    const auto add = [&](Index t, Index j, auto move) {
      Column trace = traces[t], product = Column::load(products.column(p, t));
      Packs<1>* mirrored = &mirrored_[t * kPanel];
#pragma GCC unroll 2
      for (int l = 0; l < kPanel; ++l) {
        const Column entries =
            form.derivative(a, b + l, j, scales) * Column::load(factors + l * kPanel) * move(l);
        trace = multiply_add(entries, Column::load(negated + l * kPanel), trace);
        product = multiply_add(entries, column_weights[l], product);
        add_weighted_rows<1>(mirrored[l], entries, row_weights);
      }
      traces[t] = trace;
      product.store(products.column(p, t));
    };
    const Index lengths = tangents_.lengths;
    for (Index j = 0; j < lengths; ++j) add(j, j, [&](int l) { return difference(a, b + l, j); });
    const double *a_moves = tangents_.moves.column(p, 0), *b_moves = tangents_.moves.column(q, 0);
    for (Index k = 0; k < std::ssize(tangents_.warped); ++k) {
      add(lengths + k, tangents_.warped[k],
          [&](int l) { return difference(a_moves, b_moves + l, k); });
    }
  }

  const Panels& points_;
  const Tangents& tangents_;
  const Panels& root_;
  const Vector& c_;
  /// For each tangent and point of panel q, its product so far, lane by lane.
  std::vector<Packs<1>> mirrored_;
};

}  // namespace

Tangents::Tangents(const Kernel& kernel, const Points& points, Index lengths,
                   std::vector<Index> axes)
    : lengths(lengths), warped(std::move(axes)), moves(points.rows(), std::ssize(warped)) {
  parallel_for(moves.columns(), 80.0 * points.rows() * moves.columns(), [&](Index k) {
    for (Index i = 0; i < moves.rows(); ++i) {
      moves(i, k) = i < points.rows() ? kernel.warp_tangent(warped[k], points(i, warped[k])) : 0;
    }
  });
}

GramDerivatives gram_derivatives(const Kernel& kernel, const Panels& points,
                                 const Tangents& tangents, const Panels& root, const Vector& c) {
  const Index n = points.rows(), count = tangents.count();
  // The parts do not depend on the threads, and together take no more memory than the matrix.
  const Index most = std::min(points.count() / 24 + 1, n / (4 * count));
  std::vector<std::optional<Part>> parts(2 * std::clamp<Index>(most, 1, 16));
  const Index stride = 2 * std::ssize(parts);
  const double cycles = cycles_for(double(n) * n * (root.columns() + 7 * count + 20));
  parallel_for(parts.size(), cycles, [&](Index task) {
    Part& part = parts[task].emplace(points, tangents, root, c);
    // Dealing the panels back and forth makes the parts equal.
    for (Index q = 0; q < points.count(); ++q) {
      if (std::min(q % stride, stride - 1 - q % stride) != task) continue;
      check_interrupt();
      std::visit(
          [&](const auto& form) {
            if constexpr (requires { form.profile; }) part.add_columns(form, kernel.scales(), q);
          },
          kernel.form());
    }
  });

  GramDerivatives result{Vector(count), Matrix(count, n)};
  for (Index t = 0; t < count; ++t) {
    // A longer length draws the points together, and a move takes them apart.
    const bool is_length = t < tangents.lengths;
    const double scale = kernel.scales()[is_length ? t : tangents.warped[t - tangents.lengths]];
    const double factor = is_length ? scale * scale : -scale * scale;
    Column trace = 0;
    for (const auto& part : parts) trace = trace + part->traces[t];
    result.traces[t] = -2 * factor * sum(trace);
    for (Index p = 0; p < points.count(); ++p) {
      Column total = 0;
      for (const auto& part : parts) total = total + Column::load(part->products.column(p, t));
      (total * factor).store(&result.products(t, p * kPanel));
    }
  }
  return result;
}

}  // namespace koksma
