#include <credence/core/error.h>
#include <credence/training/deep_gp_fit_options.h>

#include <algorithm>

namespace credence {

FitOptions deep_gp_fit_options(int64_t rows) {
  require(rows > 0, "deep_gp_fit_options: rows is {}; it must be positive", rows);
  const auto parts = [](int64_t whole, int64_t part) { return (whole - 1) / part + 1; };
  // Batches are of nearly equal size, since a short last one would give one noisy step in every epoch.
  const int64_t batches = parts(rows, 256);
  const int64_t steps = std::clamp<int64_t>(rows, 6000, 20'000);
  // Lengthscales and means have far to go, which takes a high rate; q settles only once that has fallen.
  return FitOptions()
      .batch_size(parts(rows, batches))
      .epochs(parts(steps, batches))
      .learning_rate(0.05)
      .callbacks({callbacks::cosine_decay()});
}

}  // namespace credence
