#pragma once

#include <ATen/Parallel.h>

#include <algorithm>

namespace credence {

/// Lays the `count` elements of each of the `arrays` end to end, and gives each thread an equal share of at least
/// `least` of them, through calls of run(array, begin, end). Many middling arrays then cost one wake of the threads.
template <class Arrays, class Run>
void share_elements(const Arrays& arrays, int64_t least, const Run& run) {
  int64_t total = 0;
  for (const auto& array : arrays) total += array.count;
  const auto run_share = [&](int64_t begin, int64_t end) {
    for (const auto& array : arrays) {
      if (begin < array.count && end > 0) run(array, std::max<int64_t>(begin, 0), std::min(end, array.count));
      begin -= array.count;
      end -= array.count;
    }
  };
  total < 2 * least ? run_share(0, total) : at::parallel_for(0, total, least, run_share);
}

}  // namespace credence
