#pragma once

#include "koksma/types.h"

namespace koksma {

/// Evaluates a piecewise polynomial. Row i of `coefficients`, lowest power first, holds between
/// breaks i and i + 1, which it sees as -1 and 1. Requires rising breaks, one more than the rows.
inline Vector evaluate_piecewise(const VectorView& breaks, const MatrixView& coefficients,
                                 const VectorView& x) {
  using Batch = Eigen::Array<double, 8, 1>;  // Independent searches overlap in the processor.
  Vector values(x.size());
  for (Index start = 0; start < x.size(); start += 8) {
    const Index count = std::min<Index>(8, x.size() - start);
    Batch at = Batch::Zero(), value = Batch::Zero();
    at.head(count) = x.segment(start, count);
    Index pieces[8] = {};
    for (Index left = coefficients.rows(); left > 1; left -= left / 2) {
      for (int i = 0; i < 8; ++i) pieces[i] += (breaks[pieces[i] + left / 2] <= at[i]) * (left / 2);
    }
    for (int i = 0; i < 8; ++i) {
      at[i] = 2 * (at[i] - breaks[pieces[i]]) / (breaks[pieces[i] + 1] - breaks[pieces[i]]) - 1;
    }
    for (Index k = coefficients.cols() - 1; k >= 0; --k) {
      for (int i = 0; i < 8; ++i) value[i] = value[i] * at[i] + coefficients(pieces[i], k);
    }
    values.segment(start, count) = value.head(count);
  }
  return values;
}

}  // namespace koksma
