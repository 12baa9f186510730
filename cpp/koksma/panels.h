// The one memory layout for point sets and matrices, and the register tile that walks it.
#pragma once

#include <algorithm>
#include <memory>
#include <new>
#include <vector>

#include "koksma/simd.h"
#include "koksma/types.h"

namespace koksma {

inline constexpr int kPanelPacks = 3;
/// Rows in a panel.
inline constexpr int kPanel = kPanelPacks * kLanes;
/// Columns in a tile that fills the registers. Divides kPanel.
inline constexpr int kTile = kLanes == 2 ? 3 : kLanes;
/// Rows, and panels, in the block that one task works on.
inline constexpr int kBlock = 48;
inline constexpr int kBlockPanels = kBlock / kPanel;

/// One column of a panel.
using Column = Packs<kPanelPacks>;

/// A matrix cut into panels of kPanel rows, each stored column by column, so that a column loads
/// straight into registers. With one point per row, this stores points axis by axis.
/// Triangular shapes keep whole kPanel by kPanel squares on the diagonal.
class Panels {
 public:
  enum class Shape { full, lower, upper };

  /// Rounds `rows` up to whole panels, and leaves the entries unset.
  Panels(Index rows, Index columns, Shape shape = Shape::full)
      : columns_(columns), shape_(shape), starts_(divide_up(rows, kPanel) + 1, 0) {
    for (Index p = 0; p < count(); ++p) {
      starts_[p + 1] = starts_[p] + (stored(p).end - stored(p).begin) * kPanel;
    }
    data_.reset(new (kAlignment) double[starts_.back()]);
  }

  /// Copies a matrix, and fills the rest of the last panel with zeros.
  template <class Derived>
  explicit Panels(const Eigen::DenseBase<Derived>& matrix) : Panels(matrix.rows(), matrix.cols()) {
    for (Index p = 0; p < count(); ++p) {
      const auto [begin, end] = piece(p, kPanel, matrix.rows());
      panel(p).setZero();
      panel(p).topRows(end - begin) = matrix.middleRows(begin, end - begin);
    }
  }

  Index count() const { return std::ssize(starts_) - 1; }
  Index blocks() const { return divide_up(count(), kBlockPanels); }
  /// The panels of block b.
  Range block(Index b) const { return piece(b, kBlockPanels, count()); }
  Index rows() const { return count() * kPanel; }
  Index columns() const { return columns_; }

  /// The columns that panel p holds.
  Range stored(Index p) const {
    return {shape_ == Shape::upper ? p * kPanel : 0,
            shape_ == Shape::lower ? (p + 1) * kPanel : columns_};
  }
  bool holds(Index p, Index k) const { return stored(p).begin <= k && k < stored(p).end; }

  /// Column k of panel p. The next column starts kPanel doubles later.
  const double* column(Index p, Index k) const { return data_.get() + position(p, k); }
  double* column(Index p, Index k) { return data_.get() + position(p, k); }

  const double& operator()(Index i, Index k) const { return column(i / kPanel, k)[i % kPanel]; }
  double& operator()(Index i, Index k) { return column(i / kPanel, k)[i % kPanel]; }

  /// The stored columns of panel p.
  using Panel = Eigen::Matrix<double, kPanel, Eigen::Dynamic>;
  Eigen::Map<const Panel> panel(Index p) const {
    return {data_.get() + starts_[p], kPanel, stored(p).end - stored(p).begin};
  }
  Eigen::Map<Panel> panel(Index p) {
    return {data_.get() + starts_[p], kPanel, stored(p).end - stored(p).begin};
  }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Release {
    void operator()(double* data) const { operator delete[](data, kAlignment); }
  };

  Index position(Index p, Index k) const { return starts_[p] + (k - stored(p).begin) * kPanel; }

  Index columns_;
  Shape shape_;
  std::vector<Index> starts_;
  std::unique_ptr<double[], Release> data_;
};

/// Q adjacent columns of a panel, in registers.
template <int Q>
using Tile = Packs<kPanelPacks * Q>;

template <int N>
inline Column column_of(const Packs<N>& tile, int q) {
  return Column::generate([&](int i) { return tile.pack[q * kPanelPacks + i]; });
}

template <int N>
inline void set_column(Packs<N>& tile, int q, const Column& column) {
  unrolled<kPanelPacks>([&](int i) { tile.pack[q * kPanelPacks + i] = column.pack[i]; });
}

/// Adds the weighted sum over the rows of column q to register q of `sums`, lane by lane.
template <int Q>
inline void add_weighted_rows(Packs<Q>& sums, const Tile<Q>& tile, const double* row_weights) {
  Packs<Q> own;  // Added up apart, so that the running sums wait on one addition only.
  unrolled<kPanelPacks>([&](int i) {
    const Pack weight = packet::ploadu<Pack>(row_weights + i * kLanes);
    unrolled<Q>([&](int q) {
      const Pack entry = tile.pack[q * kPanelPacks + i];
      own.pack[q] = i ? packet::pmadd(entry, weight, own.pack[q]) : packet::pmul(entry, weight);
    });
  });
  sums = sums + own;
}

/// The inner loop of matrix products, distances and discrepancies. Entry (i, q) of the tile pairs
/// row i of the panel at `a` with row q of the panel at `b`, and becomes
/// step(entry, a(i, k), b(q, k), k) for each of `count` columns k.
template <int Q, class Step>
inline Tile<Q> fold_columns(Tile<Q> tile, const double* a, const double* b, Index count,
                            Step step) {
  for (Index k = 0; k < count; ++k, a += kPanel, b += kPanel) {
    const Column left = Column::load(a);
    unrolled<Q>([&](int q) { set_column(tile, q, step(column_of(tile, q), left, b[q], k)); });
  }
  return tile;
}

}  // namespace koksma
