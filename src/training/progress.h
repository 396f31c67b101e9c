#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace indicators {
class ProgressBar;
}

namespace credence {

/// A bar on standard error, redrawn a few times a second.
class Progress {
 public:
  explicit Progress(int64_t epochs = 0);
  ~Progress();

  /// `share` of the training is done.
  void update(double share, int64_t epoch, double loss);
  /// The same for any work. `text` is called only when the bar is redrawn.
  void update(double share, const std::function<std::string()>& text);

 private:
  std::unique_ptr<indicators::ProgressBar> bar_;
  int64_t epochs_;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace credence
