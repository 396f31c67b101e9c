#pragma once

#include <credence/mcmc/kernel.h>

namespace credence::mcmc {

/// The steps of a warm-up that has no given length, unless a kernel asks for more.
inline constexpr int64_t kLeastWarmup = 200;

/// Draws, and the gradient at each, as [count, D].
struct Cloud {
  int64_t count = 0;
  std::vector<double> positions{}, gradients{};

  [[nodiscard]] int64_t dimension() const { return std::ssize(positions) / count; }
};

/// Divides a warm-up into growing windows, from each of which a metric is estimated, and a last stretch that tunes only
/// the step size. It holds the present window's draws.
class Windows {
 public:
  /// A `warmup` that is not given is `least` long, and extend() may add to it. No window is shorter than `first`.
  Windows(std::optional<int64_t> warmup, int64_t least, int64_t first);

  /// Counts a step of the warm-up. True if it ends a window, whose draws can then be read until the next step.
  bool add(const State& state);
  /// At the end of the last window, adds another of twice its length if the warm-up may still grow.
  void extend();

  /// The windows that have ended.
  [[nodiscard]] int64_t count() const { return count_; }
  [[nodiscard]] bool are_over() const { return steps_ >= windows_end_; }
  [[nodiscard]] bool is_warmup_over() const { return steps_ >= windows_end_ + last_stretch_; }

  /// In steps.
  [[nodiscard]] int64_t length() const { return end_ - begin_; }
  /// Those of the window before count too, unless they drifted.
  [[nodiscard]] int64_t draws() const { return cloud_.count; }
  [[nodiscard]] const Cloud& cloud() const { return cloud_; }
  /// Whether the log density was still rising or falling, as it does before a chain reaches the typical set.
  [[nodiscard]] bool drifts() const;

 private:
  void open(int64_t length);

  bool can_grow_;
  int64_t last_stretch_;
  int64_t windows_end_;
  int64_t steps_ = 0;
  int64_t count_ = 0;
  int64_t begin_ = 0;
  int64_t end_ = 0;
  int64_t next_length_;
  int64_t older_ = 0;  // draws of the window before
  Cloud cloud_;
  std::vector<double> log_densities_;
};

/// Of each column of `a` with the same column of `b`. Both are [count, D].
std::vector<double> column_covariances(std::span<const double> a, std::span<const double> b, int64_t count);

/// The standard deviation of each column of `rows`, which is [count, D].
std::vector<double> column_deviations(std::span<const double> rows, int64_t count);

/// The largest factor by which a scale differs between the two.
double largest_ratio(std::span<const double> scales, std::span<const double> others);

}  // namespace credence::mcmc
