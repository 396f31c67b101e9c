#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <limits>

namespace credence::bench {

/// The least microseconds that `work` takes, over at least three runs and about `seconds`.
inline double least_microseconds(const std::function<void()>& work, double seconds = 0.5) {
  double least = std::numeric_limits<double>::infinity();
  double total = 0;
  for (int run = 0; run < 3 || total < 1e6 * seconds; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const double elapsed = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
    least = std::min(least, elapsed);
    total += elapsed;
  }
  return least;
}

}  // namespace credence::bench
