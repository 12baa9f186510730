// Dense Cholesky factorization on panels. Results do not depend on the number of threads.
#pragma once

#include <functional>
#include <stdexcept>

#include "koksma/panels.h"

namespace koksma {

struct NotPositiveDefinite : std::runtime_error {
  NotPositiveDefinite() : std::runtime_error("The matrix is not positive definite.") {}
};

/// Few rows are shared out panel by panel, and many in blocks, which reuse the factor.
inline Index rows_per_task(Index rows) { return rows > 8 * kBlock ? kBlock : kPanel; }

/// A B', over threads.
Matrix products(const MatrixView& a, const MatrixView& b);

/// The factor L of A = L L'. Vectors have size() entries, and panels that many columns.
class Cholesky {
 public:
  /// Writes the given panel of a matrix, up to and with its diagonal square.
  using Fill = std::function<void(Panels& matrix, Index panel)>;

  /// Factorizes a lower-triangular `Panels` in place, over threads, in n^3 / 3 operations.
  /// Rows from `used_rows` on are replaced by those of the identity. Throws NotPositiveDefinite.
  /// `fill`, if given, sets each panel just before it is needed. The first `known_panels` are
  /// copied from `known`, and need not be set.
  Cholesky(Panels matrix, Index used_rows, const Fill& fill = {}, const Cholesky* known = nullptr,
           Index known_panels = 0);

  Index size() const { return factor_.rows(); }
  double log_determinant() const { return -2 * inverse_pivots_.array().log().sum(); }

  /// Replaces each row x in the given panels by L^-1 x, on the calling thread. Entries before
  /// column `first` must be zero.
  void solve_lower(Panels& rows, Range panels, Index first = 0) const;

  /// L^-1 times each row, over threads. Short rows are padded with zeros.
  Matrix solve_lower(const MatrixView& rows) const;

  /// L^-1 x. A short vector is padded with zeros.
  Vector forward(const VectorView& x) const;

  /// Replaces each row x of one panel by L'^-1 x, on the calling thread.
  void solve_upper(Panels& rows, Index panel) const;

  /// L'^-1 times each row, over threads. Short rows are padded with zeros.
  Matrix solve_upper_rows(const MatrixView& rows) const;

  /// L'^-1 x.
  Vector solve_upper(Vector x) const;

  /// The diagonal of A^-1, in n^3 / 3 operations and linear memory.
  Vector inverse_diagonal() const;

 private:
  void solve_columns(Panels& rows, Range panels, Range factor_panels, Index first) const;
  void factorize_diagonal_block(Range panels);
  /// Pads the rows, and calls `solve` on panels that hold `group` of them each, over threads.
  Matrix solve_rows(const MatrixView& rows, Index group,
                    const std::function<void(Panels&)>& solve) const;

  Panels factor_;
  Vector inverse_pivots_;
};

}  // namespace koksma
