#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

namespace indicators {
class ProgressBar;
}

namespace credence {

/// A bar on standard error, redrawn a few times a second.
class Progress {
 public:
  Progress(int64_t steps, int64_t epochs);
  ~Progress();

  void update(int64_t steps_done, int64_t epoch, double loss);

 private:
  std::unique_ptr<indicators::ProgressBar> bar_;
  int64_t steps_;
  int64_t epochs_;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace credence
