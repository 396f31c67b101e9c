#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <limits>
#include <utility>

namespace credence::bench {

/// On a device a step is compiled by this run, and a peer's compiling is left out too.
inline constexpr int kDeviceWarmUp = 140;

/// The least microseconds that `work` takes over about `seconds`, and at least three runs, or two if those are long.
inline double least_microseconds(const std::function<void()>& work, double seconds = 0.5) {
  double least = std::numeric_limits<double>::infinity();
  double total = 0;
  for (int run = 0; run < (total > 2e6 ? 2 : 3) || total < 1e6 * seconds; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const double elapsed = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
    least = std::min(least, elapsed);
    total += elapsed;
  }
  return least;
}

/// The same for two pieces of work, which take turns so that both meet the same state of the machine.
inline std::pair<double, double> least_of_each(const std::function<void()>& first, const std::function<void()>& second,
                                               double seconds) {
  std::pair least(least_microseconds(first, seconds / 4), least_microseconds(second, seconds / 4));
  for (int turn = 1; turn < 4 && least.first < 1e5 * seconds; ++turn) {
    least.first = std::min(least.first, least_microseconds(first, seconds / 4));
    least.second = std::min(least.second, least_microseconds(second, seconds / 4));
  }
  return least;
}

/// The most that the process has held so far.
inline double peak_memory_mb() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

}  // namespace credence::bench
