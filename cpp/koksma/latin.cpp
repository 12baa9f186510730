#include "koksma/latin.h"

#include <numeric>
#include <random>

#include "koksma/parallel.h"
#include "koksma/simd.h"

namespace koksma {
namespace {

using Lanes = Packs<2>;
constexpr Index kStep = 2 * kLanes;
/// The share of an axis that an exchange can span, and the first allowed loss in typical gains.
constexpr double kReach = 0.1, kHeat = 1;

// With u = x - 1/2, an axis contributes 1 + (|u| + |u'| - |u - u'|) / 2 to the kernel. The design
// stores h = u / 2.
template <class T>
T pair_factor(const T& h, const T& other) {
  using std::abs;
  return (abs(h) - abs(h - other)) + (abs(other) + 1);
}
double own_factor(double h) { return 1 + 2 * std::abs(h); }
double mean_factor(double h) { return 1 + std::abs(h) - 2 * h * h; }

/// A point set with the terms of n^2 D^2 that an exchange touches.
class Design {
 public:
  explicit Design(const Points& points)
      : n_(points.rows()),
        axes_(Matrix::Zero(points.cols(), divide_up(n_, kStep) * kStep)),
        pairs_(Matrix::Zero(n_, axes_.cols())),
        own_(Vector::Ones(n_)),
        means_(Vector::Constant(n_, 2.0 * n_)) {
    axes_.leftCols(n_) = (points.transpose().array() - 0.5) / 2;
    parallel_for(n_, double(n_) * points.size(), [&](Index i) {
      pairs_.row(i).head(n_).setOnes();
      pairs_(i, i) = 0;
      for (Index j = 0; j < axes_.rows(); ++j) {
        own_[i] *= own_factor(axes_(j, i));
        means_[i] *= mean_factor(axes_(j, i));
        for (Index l = 0; l < n_; l += kStep) {
          const Lanes factor = pair_factor<Lanes>(axes_(j, i), Lanes::load(&axes_(j, l)));
          (Lanes::load(&pairs_(i, l)) * factor).store(&pairs_(i, l));
        }
      }
    });
  }

  /// What exchanging axis j between points a and b would add to n^2 D^2.
  KOKSMA_HOT double change(Index j, Index a, Index b) const {
    const double* axis = &axes_(j, 0);
    const double ha = axis[a], hb = axis[b];
    Lanes total = 0;
    for (Index l = 0; l < n_; l += kStep) {
      const Lanes other = Lanes::load(axis + l);
      const Lanes fa = pair_factor<Lanes>(ha, other), fb = pair_factor<Lanes>(hb, other);
      const Lanes weight = Lanes::load(&pairs_(a, l)) * fb - Lanes::load(&pairs_(b, l)) * fa;
      total = multiply_add(weight, (fb - fa) / (fa * fb), total);
    }
    // The pair (a, b) keeps its value, but the loop has counted a change for it.
    const double miscounted =
        pairs_(a, b) * ((own_factor(ha) + own_factor(hb)) / pair_factor(ha, hb) - 2);
    const double own = own_factor(hb) / own_factor(ha), mean = mean_factor(hb) / mean_factor(ha);
    return 2 * (sum(total) - miscounted) + own_[a] * (own - 1) + own_[b] * (1 / own - 1) -
           means_[a] * (mean - 1) - means_[b] * (1 / mean - 1);
  }

  KOKSMA_HOT void exchange(Index j, Index a, Index b) {
    double* axis = &axes_(j, 0);
    const double ha = axis[a], hb = axis[b], shared = pairs_(a, b);
    for (Index l = 0; l < n_; l += kStep) {
      const Lanes other = Lanes::load(axis + l);
      const Lanes ratio = pair_factor<Lanes>(hb, other) / pair_factor<Lanes>(ha, other);
      (Lanes::load(&pairs_(a, l)) * ratio).store(&pairs_(a, l));
      (Lanes::load(&pairs_(b, l)) / ratio).store(&pairs_(b, l));
    }
    pairs_(a, b) = pairs_(b, a) = shared;
    for (Index l = 0; l < n_; ++l) {
      pairs_(l, a) = pairs_(a, l);
      pairs_(l, b) = pairs_(b, l);
    }
    const double own = own_factor(hb) / own_factor(ha), mean = mean_factor(hb) / mean_factor(ha);
    own_[a] *= own;
    own_[b] /= own;
    means_[a] *= mean;
    means_[b] /= mean;
    std::swap(axis[a], axis[b]);
  }

 private:
  Index n_;
  Matrix axes_;   // One axis per row.
  Matrix pairs_;  // The kernel matrix, with a zero diagonal.
  Vector own_, means_;
};

}  // namespace

Matrix exchange_coordinates(const Points& points, Index fixed, Index trials, std::uint64_t seed) {
  Matrix result = points;
  const Index free = points.rows() - fixed, d = points.cols();
  if (free < 2 || d < 2) return result;

  std::vector<std::vector<Index>> by_rank(d, std::vector<Index>(free));
  for (Index j = 0; j < d; ++j) {
    std::iota(by_rank[j].begin(), by_rank[j].end(), fixed);
    std::ranges::sort(by_rank[j], {}, [&](Index i) { return points(i, j); });
  }
  Design design(points);
  std::mt19937_64 random(seed);
  const auto uniform = [&] { return (random() >> 11) * 0x1p-53; };
  double typical_gain = 0;
  for (Index trial = 0; trial < trials; ++trial) {
    if (trial % 1024 == 0) check_interrupt();
    const Index j = random() % d;
    const Index gap = std::clamp<Index>(std::pow(2 + free * kReach, uniform()), 1, free - 1);
    const Index rank = random() % (free - gap);
    Index &a = by_rank[j][rank], &b = by_rank[j][rank + gap];
    const double change = design.change(j, a, b);
    if (change < 0) typical_gain += 0.01 * (-change - typical_gain);
    if (change < typical_gain * std::max(kHeat * (1 - 1.25 * trial / trials), 0.0)) {
      design.exchange(j, a, b);
      std::swap(result(a, j), result(b, j));
      std::swap(a, b);
    }
  }
  return result;
}

}  // namespace koksma
