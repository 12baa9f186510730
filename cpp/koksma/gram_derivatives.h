// The derivatives of a Gram matrix in its kernel's parameters, without forming them.
#pragma once

#include "koksma/kernel.h"

namespace koksma {

/// The parameters to differentiate in: the log length of the first `lengths` axes, and then the
/// strength of the warp of each axis in `warped`.
struct Tangents {
  /// `points` are in the user's units. Requires `lengths` to be none or all.
  Tangents(const Kernel& kernel, const Points& points, Index lengths, std::vector<Index> warped);

  Index count() const { return lengths + std::ssize(warped); }

  Index lengths;
  std::vector<Index> warped;
  /// How the mapped points move with each strength.
  Panels moves;
};

/// With dK the derivative along one tangent: trace(Z' dK Z), and a row that holds dK c.
struct GramDerivatives {
  Vector traces;
  Matrix products;
};

/// Visits each pair of the mapped `points` once. `root` is Z. It and c have a row for each row of
/// `points`, which is zero for the padding. Requires a kernel of differences.
GramDerivatives gram_derivatives(const Kernel& kernel, const Panels& points,
                                 const Tangents& tangents, const Panels& root, const Vector& c);

}  // namespace koksma
