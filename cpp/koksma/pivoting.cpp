#include "koksma/pivoting.h"

#include <cmath>
#include <numeric>

#include "koksma/cholesky.h"
#include "koksma/panel_products.h"
#include "koksma/parallel.h"
#include "koksma/tikhonov.h"

namespace koksma {
namespace {

/// Added to the diagonal, well above the rounding. Once the kernel's numerical rank is used up,
/// this is all that is left, and further centers are drawn evenly.
constexpr double kRelativeJitter = 1e-11;

Panels gathered(const Panels& matrix, const std::vector<Index>& positions, Index columns) {
  Panels result(kBlock, columns);
  for (Index p = 0; p < result.count(); ++p) result.panel(p).setZero();
  for (Index i = 0; i < std::ssize(positions); ++i) {
    result.panel(i / kPanel).row(i % kPanel) =
        matrix.panel(positions[i] / kPanel).row(positions[i] % kPanel).head(columns);
  }
  return result;
}

/// The kernel less the factor's products, between some panels of points and one block of them.
Panels unexplained(const Kernel& kernel, const Panels& points, const Panels& factor, Range panels,
                   const Panels& block_points, const Panels& block_factor) {
  Panels result((panels.end - panels.begin) * kPanel, kBlock);
  for (Index p = panels.begin; p < panels.end; ++p) {
    kernel.fill_panel(points, p, block_points, kBlockPanels, result.column(p - panels.begin, 0));
  }
  subtract_products(factor, panels, block_factor, {0, kBlockPanels}, {0, block_factor.columns()},
                    [&](Index p, Index q) { return result.column(p - panels.begin, q * kPanel); });
  return result;
}

}  // namespace

Pivoting::Pivoting(const Kernel& kernel, const Points& candidates, const VectorView& diagonal,
                   Index capacity)
    : kernel_(kernel),
      points_(kernel.mapped(candidates)),
      factor_(candidates.rows(), capacity + kBlock),
      jitter_(kRelativeJitter * diagonal.maxCoeff()) {
  variances_ = diagonal.array() + jitter_;
}

std::vector<Index> Pivoting::first(Index rank) {
  while (std::ssize(chosen_) < rank) add_block();
  return {chosen_.begin(), chosen_.begin() + rank};
}

std::vector<Index> Pivoting::propose() {
  std::vector<double> sums(variances_.size());
  std::partial_sum(variances_.begin(), variances_.end(), sums.begin());
  std::vector<Index> proposals(kBlock);
  for (Index& proposal : proposals) {
    const double target = (1 - uniform()) * sums.back();
    proposal = std::lower_bound(sums.begin(), sums.end(), target) - sums.begin();
  }
  return proposals;
}

void Pivoting::add_block() {
  const Index known = std::ssize(chosen_);
  const std::vector<Index> proposals = propose();
  Panels points = gathered(points_, proposals, points_.columns());
  Panels rows = gathered(factor_, proposals, known);
  const Panels among = unexplained(kernel_, points, rows, {0, kBlockPanels}, points, rows);

  Matrix covariance(kBlock, kBlock);
  for (Index p = 0; p < kBlockPanels; ++p) {
    covariance.middleRows<kPanel>(p * kPanel) = among.panel(p);
  }
  covariance.diagonal() = variances_(proposals);
  Matrix rest = covariance;
  std::vector<Index> kept, accepted;
  for (Index i = 0; i < kBlock; ++i) {
    const bool is_repeat = std::ranges::count(accepted, proposals[i]) > 0;
    const double threshold = std::max(uniform() * variances_[proposals[i]], jitter_ / 2);
    if (is_repeat || !(rest(i, i) >= threshold)) continue;
    const Vector column = rest.row(i) / std::sqrt(rest(i, i));
    rest.noalias() -= column * column.transpose();
    kept.push_back(i);
    accepted.push_back(proposals[i]);
  }

  const Index count = std::ssize(accepted);
  const Cholesky corner(lower_triangle(Matrix(covariance(kept, kept))), count);
  points = gathered(points, kept, points.columns());
  rows = gathered(rows, kept, known);
  const double cycles = cycles_for(2.0 * points_.rows() * (known + 100) * kBlock);
  parallel_for(points_.blocks(), cycles, [&](Index b) {
    const Range panels = points_.block(b);
    Panels columns = unexplained(kernel_, points_, factor_, panels, points, rows);
    corner.solve_lower(columns, {0, columns.count()});
    for (Index p = panels.begin; p < panels.end; ++p) {
      const auto solved = columns.panel(p - panels.begin).leftCols(count);
      factor_.panel(p).middleCols(known, count) = solved;
      const auto [begin, end] = piece(p, kPanel, variances_.size());
      for (Index i = begin; i < end; ++i) {
        if (variances_[i] == 0) continue;  // A center.
        variances_[i] = std::max(variances_[i] - solved.row(i - begin).squaredNorm(), jitter_);
      }
    }
  });
  variances_(accepted).setZero();
  chosen_.insert(chosen_.end(), accepted.begin(), accepted.end());
}

}  // namespace koksma
