// Chooses centers by randomly pivoted Cholesky factorization.
#pragma once

#include <random>
#include <vector>

#include "koksma/kernel.h"

namespace koksma {

/// Draws each center from the candidates with a chance in proportion to the variance that the
/// earlier centers leave there. Proposals come in blocks and are thinned by rejection, as in
/// Epperly, Tropp and Webber, "Embrace rejection". The draws are the same on every run.
class Pivoting {
 public:
  /// `diagonal` holds K(x, x) for each candidate. Reserves 8 bytes per candidate and unit of
  /// `capacity`, and touches them only as centers are drawn.
  Pivoting(const Kernel& kernel, const Points& candidates, const VectorView& diagonal,
           Index capacity);

  /// The positions of the first `rank` centers, which begin with those of any lower rank.
  /// Costs rank^2 operations per candidate. Requires rank <= min(capacity, candidates).
  std::vector<Index> first(Index rank);

 private:
  double uniform() { return (generator_() >> 11) * 0x1p-53; }
  std::vector<Index> propose();
  void add_block();

  Kernel kernel_;
  Panels points_, factor_;
  Vector variances_;
  double jitter_;
  std::vector<Index> chosen_;
  std::mt19937_64 generator_;
};

}  // namespace koksma
