#pragma once

#include <credence/core/error.h>
#include <credence/mcmc/metric.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

namespace credence::mcmc {

/// What a warm-up is asked to tune.
struct Tuning {
  Metric metric;
  std::optional<double> target_acceptance;
  std::optional<double> step_size;  // fixed, if given

  void check(std::string_view owner) const {
    const double target = target_acceptance.value_or(0.5);
    require(target > 0 && target < 1, "{}: target_acceptance is {}, but must be in (0, 1)", owner, target);
    const double size = step_size.value_or(1);
    require(size > 0 && std::isfinite(size), "{}: step_size is {}, but must be positive and finite", owner, size);
  }
};

/// Nesterov's dual averaging of the log step size, towards a mean acceptance rate.
class DualAveraging {
 public:
  /// A larger `gain` follows a change sooner, and makes the step size noisier.
  DualAveraging(double step_size, double gain) : centre_(std::log(step_size)), average_(centre_), gain_(gain) {}

  /// Takes the last acceptance rate less its target, and gives the step size to try next.
  double update(double excess) {
    constexpr double kDelay = 10;
    constexpr double kMostLog = 300;
    ++count_;
    excess_ += excess;
    const double next =
        std::clamp(centre_ + gain_ * std::sqrt(count_) * excess_ / (count_ + kDelay), -kMostLog, kMostLog);
    average_ += (next - average_) * 2 / (count_ + 1);  // weights that grow linearly forget the start
    return std::exp(next);
  }

  [[nodiscard]] double count() const { return count_; }
  /// The step size to keep.
  [[nodiscard]] double average() const { return std::exp(average_); }

 private:
  double centre_;
  double average_;
  double gain_;
  double count_ = 0;
  double excess_ = 0;
};

}  // namespace credence::mcmc
