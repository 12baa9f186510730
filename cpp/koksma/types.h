// The array types of the core's interfaces.
#pragma once

#include <Eigen/Core>

namespace koksma {

using Eigen::Index;
using Vector = Eigen::VectorXd;
using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using VectorView = Eigen::Ref<const Vector>;
using MatrixView = Eigen::Ref<const Matrix>;

/// One point per row.
using Points = MatrixView;

/// The indices from `begin` up to, but without, `end`.
struct Range {
  Index begin, end;
};

constexpr Index divide_up(Index count, Index size) { return (count + size - 1) / size; }

/// The `i`-th of the pieces of length `size` that cover `count` indices.
constexpr Range piece(Index i, Index size, Index count) {
  return {i * size, std::min((i + 1) * size, count)};
}

}  // namespace koksma
