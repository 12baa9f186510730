#include "koksma/autocorrelation.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "koksma/parallel.h"

namespace koksma {
namespace {

constexpr int kSuccessorCount = 8, kCoordinateBits = 29;
/// Bin b holds the pairs whose squared distance has b bits. The last holds indices past the end.
constexpr int kBinCount = 64;
constexpr Index kMaxQuantileCount = 64, kPointsPerQuantile = 32, kSamplesPerQuantile = 8;

/// One axis after its distribution function, in units of 2^-kCoordinateBits.
struct UniformAxis {
  std::vector<std::uint32_t> coordinates;
  /// The median slope of the inverse map, which is the range of uniformly distributed values.
  double scale = 0;
};

UniformAxis map_to_uniform(const Vector& values) {
  const Index interval_count =
      std::clamp<Index>(values.size() / kPointsPerQuantile, 1, kMaxQuantileCount);
  Vector sample = values.head(std::min(values.size(), kSamplesPerQuantile * interval_count));
  std::ranges::sort(sample);
  std::vector<double> knots{values.minCoeff()};
  for (Index k = 1; k <= interval_count; ++k) {
    const double knot =
        k < interval_count ? sample[k * sample.size() / interval_count] : values.maxCoeff();
    if (knot > knots.back()) knots.push_back(knot);
  }
  UniformAxis axis{std::vector<std::uint32_t>(values.size())};
  if (knots.size() == 1) return axis;

  const auto compute_widths = [&] {
    std::vector<double> widths(knots.size() - 1);
    for (Index k = 0; k < std::ssize(widths); ++k) widths[k] = knots[k + 1] - knots[k];
    return widths;
  };
  std::vector<double> widths = compute_widths();
  std::ranges::sort(widths);
  axis.scale = widths[widths.size() / 2] * widths.size();
  // Where a linear map serves, it keeps the equal steps of a grid equal.
  if (const double range = knots.back() - knots.front(); 4 * axis.scale > range) {
    knots = {knots.front(), knots.back()};
    axis.scale = range;
  }
  widths = compute_widths();
  const double unit = ((1 << kCoordinateBits) - 1.0) / widths.size();
  for (Index i = 0; i < values.size(); ++i) {
    const Index k =
        std::count_if(knots.begin() + 1, knots.end() - 1, [&](double x) { return x <= values[i]; });
    axis.coordinates[i] = unit * (k + (values[i] - knots[k]) / widths[k]);
  }
  return axis;
}

/// Returns the indices that sort keys of `bit_count` bits, by a stable radix sort. Comparison sorts
/// of random keys take several times as long, in mispredicted branches.
std::vector<std::uint32_t> sort_indices(const std::vector<std::uint32_t>& keys, int bit_count) {
  std::vector<std::uint32_t> order(keys.size()), buffer(keys.size());
  std::iota(order.begin(), order.end(), 0);
  for (int shift = 0; shift < bit_count; shift += 8) {
    std::array<std::uint32_t, 256> offsets{};
    for (const std::uint32_t key : keys) ++offsets[key >> shift & 255];
    std::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin(), 0u);
    for (const std::uint32_t i : order) buffer[offsets[keys[i] >> shift & 255]++] = i;
    order.swap(buffer);
  }
  return order;
}

/// The points of one subset of axes in Z-order, with the distance bin of each pair.
struct NeighbourPairs {
  std::vector<std::uint32_t> order;
  std::vector<std::array<std::uint8_t, kSuccessorCount>> bins;
};

NeighbourPairs find_neighbour_pairs(const std::vector<UniformAxis>& axes,
                                    const std::vector<Index>& subset) {
  const Index n = axes[0].coordinates.size(), d = subset.size();
  // Bits beyond those that separate the points would not change the order.
  const int key_bits = std::min<int>(2 * std::bit_width(std::uint64_t(n)), 32);
  const int bits_per_axis = std::clamp<int>(key_bits / d, 1, kCoordinateBits);
  std::vector<std::uint32_t> keys(n);
  for (int bit = kCoordinateBits - 1; bit >= kCoordinateBits - bits_per_axis; --bit) {
    for (const Index j : subset) {
      const std::uint32_t* coordinates = axes[j].coordinates.data();
      for (Index i = 0; i < n; ++i) keys[i] = 2 * keys[i] + (coordinates[i] >> bit & 1);
    }
  }

  NeighbourPairs pairs{sort_indices(keys, bits_per_axis * d), decltype(NeighbourPairs::bins)(n)};
  Eigen::ArrayXXd sorted = Eigen::ArrayXXd::Zero(n + kSuccessorCount, d);
  for (Index k = 0; k < d; ++k) {
    for (Index i = 0; i < n; ++i) sorted(i, k) = axes[subset[k]].coordinates[pairs.order[i]];
  }
  for (Index i = 0; i < n; ++i) {
    auto squares = Eigen::Array<double, kSuccessorCount, 1>::Zero().eval();
    for (Index k = 0; k < d; ++k) {
      squares += (sorted.col(k).segment<kSuccessorCount>(i + 1) - sorted(i, k)).square();
    }
    for (int lag = 0; lag < kSuccessorCount; ++lag) {
      // The biased exponent of a double is 1022 plus the bit width of its integer part.
      pairs.bins[i][lag] = (std::bit_cast<std::uint64_t>(squares[lag] + 0.5) >> 52) - 1022;
    }
  }
  for (Index i = std::max<Index>(n - kSuccessorCount, 0); i < n; ++i) {
    std::fill(pairs.bins[i].begin() + (n - 1 - i), pairs.bins[i].end(), kBinCount - 1);
  }
  return pairs;
}

/// The result for one subset of axes and one row of residuals. `radius` is on [0, 1].
struct PairStatistics {
  double z_score = 0, radius = 0, correlation = 0;
};

PairStatistics compute_pair_statistics(const NeighbourPairs& pairs, const double* residuals,
                                       double min_z_score, double min_anticorrelation) {
  const Index n = pairs.order.size();
  std::vector<double> sorted(n + kSuccessorCount);
  for (Index i = 0; i < n; ++i) sorted[i] = residuals[pairs.order[i]];
  // Per bin: the sums of the products, of their squares and of the mean squares, and the count.
  Eigen::Array<double, 4, kBinCount> sums = decltype(sums)::Zero();
  double mean_square = 0;
  for (Index i = 0; i < n; ++i) {
    mean_square += sorted[i] * sorted[i] / n;
    for (int lag = 0; lag < kSuccessorCount; ++lag) {
      const double a = sorted[i], b = sorted[i + lag + 1], product = a * b;
      sums.col(pairs.bins[i][lag]) +=
          Eigen::Array4d(product, product * product, (a * a + b * b) / 2, 1);
    }
  }

  PairStatistics result;
  const auto record = [&](const Eigen::Array4d& sum, double min_correlation, double log2_radius) {
    if (!(sum[0] * sum[0] > min_z_score * min_z_score * sum[1] + 1e-300)) return;
    const double z_score = std::abs(sum[0]) / std::sqrt(sum[1] + 1e-300);
    // Outliers are no signal, so the variance includes those that are in none of these pairs.
    const double correlation = std::abs(sum[0]) / std::max(sum[2], sum[3] * mean_square);
    if (correlation < min_correlation) return;
    result.correlation = std::max(result.correlation, correlation * (1 - 1 / z_score));
    if (z_score > result.z_score) {
      result.z_score = z_score;
      result.radius = std::exp2(log2_radius - kCoordinateBits);
    }
  };
  Eigen::Array4d total = Eigen::Array4d::Zero();
  for (int bin = 0; bin < kBinCount - 1; ++bin) {
    total += sums.col(bin);
    if (total[0] > 0) record(total, 0, bin / 2.0);
    if (sums(0, bin) < 0) record(sums.col(bin), min_anticorrelation, bin / 2.0 - 1.5);
  }
  return result;
}

}  // namespace

std::vector<std::optional<Autocorrelation>> find_autocorrelation(
    const Points& points, const MatrixView& residuals,
    const std::vector<std::vector<Index>>& axis_subsets, double min_z_score,
    double min_anticorrelation) {
  const Index subset_count = axis_subsets.size(), output_count = residuals.rows();
  std::vector<UniformAxis> axes(points.cols());
  parallel_for(points.cols(), 100.0 * points.size(),
               [&](Index j) { axes[j] = map_to_uniform(points.col(j)); });

  std::vector<PairStatistics> statistics(subset_count * output_count);
  const double cycles = (200.0 + 50.0 * output_count) * points.rows() * subset_count;
  parallel_for(subset_count, cycles, [&](Index s) {
    const NeighbourPairs pairs = find_neighbour_pairs(axes, axis_subsets[s]);
    for (Index k = 0; k < output_count; ++k) {
      check_interrupt();
      statistics[s * output_count + k] =
          compute_pair_statistics(pairs, residuals.row(k).data(), min_z_score, min_anticorrelation);
    }
  });

  std::vector<std::optional<Autocorrelation>> results(output_count);
  for (Index k = 0; k < output_count; ++k) {
    Autocorrelation best{0, Vector::Zero(points.cols()), 0};
    for (Index s = 0; s < subset_count; ++s) {
      const PairStatistics& current = statistics[s * output_count + k];
      best.correlation = std::max(best.correlation, current.correlation);
      if (current.z_score <= best.z_score) continue;
      best.z_score = current.z_score;
      best.radii.setZero();
      for (const Index j : axis_subsets[s]) best.radii[j] = current.radius * axes[j].scale;
    }
    if (best.z_score > 0) results[k] = std::move(best);
  }
  return results;
}

}  // namespace koksma
