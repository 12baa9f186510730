#include "koksma/ball.h"

#include <Eigen/Jacobi>
#include <vector>

#include "koksma/parallel.h"

namespace koksma {
namespace {

constexpr double kRounding = 0x1p-50;
constexpr int kMostStepsPerCorner = 30;

/// Minimizes |A x - e| over x >= 0, where e is the last unit vector. Column k of A is a corner of
/// the hull less the target, above a 1. The shares x, once they sum to 1, give the nearest point.
class Hull {
 public:
  Hull(const MatrixView& columns, const VectorView& target, double budget)
      : atoms_(columns * (budget / target.norm())),
        target_(target.normalized()),
        q_(target.size() + 1, std::min(target.size() + 1, corners())),
        r_(q_.cols(), q_.cols()),
        shares_(q_.cols()) {}

  Index corners() const { return 2 * atoms_.cols(); }

  /// Makes a corner active, unless it depends on those that are.
  bool insert(Index k, double share) {
    check_interrupt();
    const Index p = size();
    if (p == q_.cols()) return false;
    Vector rest = corner(k);
    const double length = rest.norm();
    r_.col(p).head(p) = take_off_active(rest);
    r_.col(p).head(p) += take_off_active(rest);
    r_(p, p) = rest.norm();
    if (!(r_(p, p) > kRounding * length)) return false;
    q_.col(p) = rest / r_(p, p);
    shares_[p] = share;
    active_.push_back(k);
    return true;
  }

  /// Moves to the best shares of the active corners, dropping each that reaches zero on the way.
  void descend() {
    while (size() > 0) {
      const Vector best = free_shares();
      auto shares = shares_.head(size());
      Index blocking = -1;
      double step = HUGE_VAL;
      for (Index i = 0; i < size(); ++i) {
        if (best[i] > 0) continue;
        const double reach = shares[i] > 0 ? shares[i] / (shares[i] - best[i]) : 0;
        if (reach < step) step = reach, blocking = i;
      }
      if (blocking < 0) {
        shares = best;
        return;
      }
      shares += step * (best - shares);
      remove(blocking);
    }
  }

  /// Activates the corner along which the distance falls fastest. Returns false if none helps.
  bool add_steepest() {
    Vector residual = Vector::Unit(q_.rows(), q_.rows() - 1);
    take_off_active(residual);
    take_off_active(residual);
    if (residual.norm() < kRounding) return false;
    const auto head = residual.head(target_.size());
    const Vector products = atoms_.transpose() * head;
    Vector slopes(corners());
    slopes << products, -products;
    slopes.array() += residual[target_.size()] - target_.dot(head);
    for (const Index k : active_) slopes[k] = 0;
    for (Index k; slopes.maxCoeff(&k) > 0; slopes[k] = 0) {
      if (slopes[k] <= kRounding * corner(k).norm() * residual.norm() || !insert(k, 0)) continue;
      if (q_(target_.size(), size() - 1) > 0) return true;  // The sign of its free share.
      active_.pop_back();
    }
    return false;
  }

  /// The weights, for a budget of 1.
  Vector weights() const {
    Vector both = Vector::Zero(corners());
    const double total = shares_.head(size()).sum();
    for (Index i = 0; i < size(); ++i) both[active_[i]] = shares_[i] / total;
    return both.head(atoms_.cols()) - both.tail(atoms_.cols());
  }

 private:
  Index size() const { return std::ssize(active_); }

  Vector corner(Index k) const {
    Vector result = Vector::Ones(q_.rows());
    result.head(target_.size()) =
        (k < atoms_.cols() ? 1.0 : -1.0) * atoms_.col(k % atoms_.cols()) - target_;
    return result;
  }

  /// Projects away the span of the active corners, and returns the coordinates that it removed.
  Vector take_off_active(Vector& vector) const {
    const Vector coordinates = q_.leftCols(size()).transpose() * vector;
    vector.noalias() -= q_.leftCols(size()) * coordinates;
    return coordinates;
  }

  Vector free_shares() const {
    Vector shares = q_.row(target_.size()).head(size());
    r_.topLeftCorner(size(), size()).triangularView<Eigen::Upper>().solveInPlace(shares);
    return shares;
  }

  void remove(Index i) {
    check_interrupt();
    active_.erase(active_.begin() + i);
    // Each later column moves left, takes the rotations so far, and yields the next one.
    std::vector<Eigen::JacobiRotation<double>> turns(size());
    for (Index l = i; l < size(); ++l) {
      shares_[l] = shares_[l + 1];
      auto column = r_.col(l);
      column.head(l + 2) = r_.col(l + 1).head(l + 2);
      for (Index k = i; k <= l; ++k) {
        const double upper = column[k], lower = column[k + 1];
        if (k == l) turns[k].makeGivens(upper, lower);
        column[k] = turns[k].c() * upper - turns[k].s() * lower;
        column[k + 1] = turns[k].s() * upper + turns[k].c() * lower;
      }
      q_.applyOnTheRight(l, l + 1, turns[l]);
    }
  }

  Eigen::MatrixXd atoms_;
  Vector target_;
  Eigen::MatrixXd q_, r_;
  Vector shares_;
  std::vector<Index> active_;
};

}  // namespace

Vector nearest_in_ball(const MatrixView& columns, const VectorView& target, double budget,
                       const VectorView& start) {
  Hull hull(columns, target, budget);
  parallel_for(1, 0, [&](Index) {
    const double total = start.lpNorm<1>();
    for (Index j = 0; j < start.size(); ++j) {
      if (start[j] == 0) continue;
      hull.insert(start[j] > 0 ? j : j + start.size(), std::abs(start[j]) / total);
    }
    Index steps = kMostStepsPerCorner * hull.corners();
    do hull.descend();
    while (steps-- > 0 && hull.add_steepest());
  });
  return budget * hull.weights();
}

}  // namespace koksma
