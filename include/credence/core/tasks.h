#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>

namespace credence {

/// Runs task(0) to task(count - 1) on at most `threads` threads, or at::get_num_threads() if that is 0. Each task's
/// tensor operations get an equal share of the threads: one, unless there are at least twice as many threads as tasks.
/// After an exception the others are asked to stop, and it is thrown again here.
void run_tasks(int64_t count, int64_t threads, const std::function<void(int64_t, const std::stop_token&)>& task);

}  // namespace credence
