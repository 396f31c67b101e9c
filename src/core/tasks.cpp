#include <ATen/Parallel.h>
#include <credence/core/tasks.h>
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <thread>
#include <tuple>
#include <vector>

#include "core/mkl_threads.h"

namespace credence {

void run_tasks(int64_t count, int64_t threads, const std::function<void(int64_t, const std::stop_token&)>& task) {
  if (count < 1) return;
  if (threads == 0) threads = at::get_num_threads();
  std::atomic<int64_t> next = 0;
  std::stop_source stop;  // NOLINT(misc-const-correctness): request_stop() is const only in some libraries
  std::exception_ptr failure;
  std::latch finished(std::min(count, threads));
  const auto work = [&] {
    // LibTorch sets a thread's count when it is first asked for it, which must not undo ours.
    // at::set_num_threads() would change other threads too.
    std::ignore = at::get_num_threads();
    const int share = static_cast<int>(std::max<int64_t>(threads / count, 1));
    omp_set_num_threads(share);
    if (MKL_Set_Num_Threads_Local != nullptr) MKL_Set_Num_Threads_Local(share);
    try {
      for (int64_t index = next++; index < count && !stop.stop_requested(); index = next++)
        task(index, stop.get_token());
    } catch (...) {
      if (stop.request_stop()) failure = std::current_exception();
    }
    finished.count_down();
  };
  {
    std::vector<std::jthread> workers(std::min(count, threads));
    for (std::jthread& worker : workers) worker = std::jthread(work);
    // LibTorch's idle threads spin for a while after each operation, and would take cores from ours. Here they sleep.
    at::parallel_for(0, at::get_num_threads(), 1, [&](int64_t /*begin*/, int64_t /*end*/) { finished.wait(); });
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace credence
