// Shares the tables that take milliseconds to make.
#pragma once

#include <algorithm>
#include <array>
#include <memory>

namespace koksma {

/// Table(nu), which is made only if it is not among the latest that this thread asked for.
template <class Table>
std::shared_ptr<const Table> recent_table(double nu) {
  thread_local std::array<std::pair<double, std::shared_ptr<const Table>>, 8> recent;
  for (const auto& [known, table] : recent) {
    if (known == nu) return table;
  }
  auto table = std::make_shared<const Table>(nu);
  std::shift_right(recent.begin(), recent.end(), 1);
  recent[0] = {nu, table};
  return table;
}

}  // namespace koksma
