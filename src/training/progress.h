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
  explicit Progress(int64_t epochs);
  ~Progress();

  /// `share` of the training is done.
  void update(double share, int64_t epoch, double loss);

 private:
  std::unique_ptr<indicators::ProgressBar> bar_;
  int64_t epochs_;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace credence
