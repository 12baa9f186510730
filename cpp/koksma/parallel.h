// The one parallel loop.
#pragma once

#include <atomic>
#include <functional>

#include "koksma/types.h"

namespace koksma {

/// Calls task(i) for 0 <= i < count, handing out the lowest indices first.
///
/// `cycles` is a rough cost of the whole loop; a small job stays on the calling thread. The first
/// exception cancels the remaining tasks and is rethrown here. Inside a task, results below the
/// normal range of doubles are flushed to zero.
void parallel_for(Index count, double cycles, const std::function<void(Index)>& task);

/// For a task that needs the results of tasks with lower indices: returns once they have raised
/// `progress` to `needed`.
void wait_for(const std::atomic<Index>& progress, Index needed);

/// Throws if the loop was cancelled or the user interrupted it. Runs before every task; a task
/// that may take more than a tenth of a second calls it as it goes.
void check_interrupt();

/// How many threads a large loop would use now.
int thread_count();

/// Call once, before any loop.
/// `default_limit` caps the threads while OpenMP stands at its default of one per processor.
/// `poll` runs about 20 times a second on the thread that started a loop, and throws to stop it.
void start_threading(int default_limit, void (*poll)());

}  // namespace koksma
