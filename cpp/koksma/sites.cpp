#include "koksma/sites.h"

#include <algorithm>
#include <compare>
#include <vector>

#include "koksma/parallel.h"

namespace koksma {

Sites find_sites(const Points& rows) {
  const Index n = rows.rows(), last = rows.cols() - 1;
  // The last column travels with each row's number, and settles most comparisons.
  using Entry = std::pair<double, Index>;
  const auto compare = [&](const Entry& a, const Entry& b) {
    auto order = a.first <=> b.first;
    for (Index j = last - 1; j >= 0 && order == 0; --j)
      order = rows(a.second, j) <=> rows(b.second, j);
    return order;
  };
  std::vector<Entry> entries(n);
  for (Index i = 0; i < n; ++i) entries[i] = {rows(i, last), i};
  parallel_for(1, 0, [&](Index) {
    Index comparisons = 0;
    std::ranges::stable_sort(entries, [&](const Entry& a, const Entry& b) {
      if (++comparisons % (1 << 16) == 0) check_interrupt();
      return compare(a, b) < 0;
    });
  });

  Indices first_of_row(n);
  std::vector<Index> firsts;
  for (Index i = 0; i < n; ++i) {
    if (i == 0 || compare(entries[i - 1], entries[i]) != 0) firsts.push_back(entries[i].second);
    first_of_row[entries[i].second] = firsts.back();
  }
  Sites sites{Indices(firsts.size()), Indices(n), {}};
  for (Index i = 0, count = 0; i < n; ++i) {
    if (first_of_row[i] == i) sites.first_rows[count] = i;
    sites.of_row[i] = first_of_row[i] == i ? count++ : sites.of_row[first_of_row[i]];
  }
  sites.by_position = sites.of_row(firsts);
  return sites;
}

}  // namespace koksma
