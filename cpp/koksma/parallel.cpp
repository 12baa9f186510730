#include "koksma/parallel.h"

#include <atomic>
#include <chrono>
#include <exception>
#include <limits>
#include <thread>

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace koksma {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPollInterval = std::chrono::milliseconds(50);
constexpr double kCyclesPerThread = 15'000;
constexpr Index kTriesBeforeYielding = 20'000;

int default_thread_limit = std::numeric_limits<int>::max();
void (*poll_interrupt)() = nullptr;

struct Cancelled {};

struct Loop {
  std::atomic<Index> next = 0;
  std::atomic<bool> cancelled = false;
  std::exception_ptr error;
};

thread_local const Loop* current_loop = nullptr;
thread_local bool starts_loops = false;
thread_local Clock::time_point last_poll;

/// A thread's part in a loop. Subnormal numbers are slow, and kernel tails produce many.
class Participation {
 public:
  explicit Participation(const Loop& loop) {
    current_loop = &loop;
#ifdef __x86_64__
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
#endif
  }
  ~Participation() {
    current_loop = outer_loop_;
#ifdef __x86_64__
    _MM_SET_FLUSH_ZERO_MODE(outer_flush_mode_);
#endif
  }

 private:
  const Loop* outer_loop_ = current_loop;
#ifdef __x86_64__
  unsigned outer_flush_mode_ = _MM_GET_FLUSH_ZERO_MODE();
#endif
};

void take_tasks(Loop& loop, Index count, const std::function<void(Index)>& task) noexcept {
  const Participation participation(loop);
  try {
    for (Index i = loop.next++; i < count; i = loop.next++) {
      check_interrupt();
      task(i);
    }
  } catch (...) {
    if (!loop.cancelled.exchange(true)) loop.error = std::current_exception();
  }
}

}  // namespace

void parallel_for(Index count, double cycles, const std::function<void(Index)>& task) {
  Loop loop;
  starts_loops = true;
  if (count < 2 || cycles < 2 * kCyclesPerThread) {
    take_tasks(loop, count, task);
  } else {
    // The team keeps one size, because libgomp ends the threads that a smaller team leaves out.
#pragma omp parallel num_threads(thread_count())
    take_tasks(loop, count, task);
  }
  if (loop.error) std::rethrow_exception(loop.error);
}

void wait_for(const std::atomic<Index>& progress, Index needed) {
  for (Index tries = 0; progress.load(std::memory_order_acquire) < needed; ++tries) {
    if (tries < kTriesBeforeYielding) continue;
    check_interrupt();
    std::this_thread::yield();
  }
}

void check_interrupt() {
  if (current_loop && current_loop->cancelled) throw Cancelled{};
  if (!starts_loops || !poll_interrupt) return;
  if (const auto now = Clock::now(); now - last_poll > kPollInterval) {
    last_poll = now;
    poll_interrupt();
  }
}

int thread_count() {
#ifdef _OPENMP
  static const int processors = omp_get_num_procs();
  const int threads = omp_get_max_threads();
  return threads == processors ? std::min(threads, default_thread_limit) : threads;
#else
  return 1;
#endif
}

void start_threading(int default_limit, void (*poll)()) {
  default_thread_limit = default_limit;
  poll_interrupt = poll;
#if defined(_OPENMP) && defined(__GNUC__) && !defined(__clang__)
  // A forked child would wait for libgomp's threads, which it does not inherit.
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif
}

}  // namespace koksma
