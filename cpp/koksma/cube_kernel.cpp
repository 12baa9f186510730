#include "koksma/cube_kernel.h"

#include "koksma/pair_sum.h"
#include "koksma/parallel.h"
#include "koksma/piecewise.h"

namespace koksma {

CubeKernel::CubeKernel(const MatrixView& factors, bool anchored, std::vector<AxisLaw> laws)
    : laws_(std::move(laws)), own_means_(factors.rows()) {
  if (!anchored) pair_ = QuadraticProduct{factors.col(3), factors.col(4)};
  for (Index j = 0; j < factors.rows(); ++j) {
    const auto row = factors.row(j);
    const Factor& f = factors_.emplace_back(Factor{row[0], row[1], row[2], row[3], row[4]});
    own_means_[j] = f.constant + f.kink * distance(j, Chunk::Constant(1, f.anchor))[0];
  }
}

template <class Visit>
void CubeKernel::each_chunk(const UnitAxes& unit, Visit visit) const {
  parallel_for(divide_up(unit.cols(), kChunk), 5.0 * unit.size(), [&](Index task) {
    const Range points = piece(task, kChunk, unit.cols());
    for (Index j = 0; j < unit.rows(); ++j) {
      visit(j, points.begin, Chunk(unit.row(j).segment(points.begin, points.end - points.begin)));
    }
  });
}

CubeKernel::Chunk CubeKernel::own(Index j, const Chunk& x) const {
  return factors_[j].constant + factors_[j].kink * (x - factors_[j].anchor).abs();
}

CubeKernel::Chunk CubeKernel::distance(Index j, const Chunk& x) const {
  const AxisLaw& law = laws_[j];
  if (law.breaks.size() == 0) return (x - 0.5).square() + 0.25;
  return 2 * evaluate_piecewise(law.breaks, law.integral, x.matrix()).array() - x + law.mean;
}

CubeKernel::Chunk CubeKernel::axis_mean(Index j, const Chunk& x) const {
  const Factor& f = factors_[j];
  return own(j, x) + f.linear * distance(j, x) +
         f.quadratic * ((x - laws_[j].mean).square() + laws_[j].variance) + own_means_[j];
}

std::pair<Matrix, Vector> CubeKernel::encode(const UnitAxes& unit) const {
  const bool anchored = std::holds_alternative<MinProduct>(pair_);
  Matrix columns(unit.cols(), (anchored ? 1 : 2) * unit.rows());
  Vector scales = Vector::Ones(unit.cols());
  each_chunk(unit, [&](Index j, Index first, const Chunk& x) {
    auto rows = columns.middleRows(first, x.size()).array();
    if (anchored) {
      // For x <= z the factor is rising(x) falling(z), so it is rising(x) rising(z) min(ratios).
      const double base = 2 * factors_[j].constant;
      const Chunk offsets = 2 * factors_[j].kink * (x - factors_[j].anchor);
      const Chunk rising = (1 + offsets).max(1.0);
      // Derivatives divide by the ratios, so they stay above zero.
      rows.col(j) = Chunk((base - offsets).max(std::max(base, 1e-60)) / rising);
      scales.segment(first, x.size()).array() *= rising;
    } else {
      rows.col(2 * j) = x;
      rows.col(2 * j + 1) = own(j, x);
    }
  });
  return {std::move(columns), std::move(scales)};
}

Vector CubeKernel::diagonal(const UnitAxes& unit) const {
  Vector result = Vector::Ones(unit.cols());
  each_chunk(unit, [&](Index j, Index first, const Chunk& x) {
    result.segment(first, x.size()).array() *= 2 * own(j, x);
  });
  return result;
}

Vector CubeKernel::means(const UnitAxes& unit) const {
  Vector result = Vector::Ones(unit.cols());
  each_chunk(unit, [&](Index j, Index first, const Chunk& x) {
    result.segment(first, x.size()).array() *= axis_mean(j, x);
  });
  return result;
}

Matrix CubeKernel::axis_means(const UnitAxes& unit) const {
  Matrix result(unit.rows(), unit.cols());
  each_chunk(unit, [&](Index j, Index first, const Chunk& x) {
    result.row(j).segment(first, x.size()) = axis_mean(j, x);
  });
  return result;
}

DoubleDouble CubeKernel::point_terms(const UnitAxes& unit, const VectorView& weights) const {
  auto [columns, scales] = encode(unit);
  scales.array() *= weights.array();
  const DoubleDouble pairs = pair_sum(pair_, columns, scales);
  const Vector mixed = -2 * weights.cwiseProduct(means(unit));
  return pairs + compensated_sum({mixed.data(), std::size_t(mixed.size())});
}

}  // namespace koksma
