// Finds the distinct points among some rows.
#pragma once

#include "koksma/types.h"

namespace koksma {

using Indices = Eigen::Matrix<Index, Eigen::Dynamic, 1>;

/// Sites are numbered in the order in which they first appear.
struct Sites {
  Indices first_rows;
  /// The site of each row.
  Indices of_row;
  /// The sites in lexicographic order, from the last column to the first.
  Indices by_position;
};

/// Requires at least one column, and no NaN.
Sites find_sites(const Points& rows);

}  // namespace koksma
