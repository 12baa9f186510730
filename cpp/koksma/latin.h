#pragma once

#include <cstdint>

#include "koksma/types.h"

namespace koksma {

/// Lowers the centered discrepancy of points in the unit cube by exchanging coordinates between
/// pairs of them, so each axis keeps its set of values. The first `fixed` rows stay as they are.
///
/// Method: `trials` random exchanges, mostly between points that are close on that axis. Early on,
///   slightly worse ones are taken too.
/// Cost: O(n) time per trial, and 8 n^2 bytes.
Matrix exchange_coordinates(const Points& points, Index fixed, Index trials, std::uint64_t seed);

}  // namespace koksma
