#pragma once

#include "state_space/scan/filter.h"

namespace credence::state_space::scan {

/// Carries the gradient of an objective in the filter's belief from the last step back to the first. The smoother's r
/// and N obey the same recursion, with other sources.
class Reverse {
 public:
  /// What becomes of the covariance's gradient at a step.
  enum class Covariance : uint8_t {
    kIgnored,
    kDeferred,  ///< the step was copied, so what it contributes goes to the one that was computed
    kCarried,
  };

  Reverse(const Task& task, Filter& filter);

  /// From the prediction for step t + 1 to the filtered belief of step t, whose record the filter must hold.
  void retreat(int64_t t, Covariance covariance);
  /// Back over a noisy observation. `errors` and `variance` come in as the objective's direct gradients in the
  /// update's, and leave as the whole ones. With `through_gain`, the lanes' dependence on the covariance counts.
  void unobserve(int64_t t, int64_t i, double* errors, double& variance, bool through_gain);

  [[nodiscard]] const Belief& gradient() const { return gradient_; }
  /// The transposed transition times the covariance's gradient, before the last retreat().
  [[nodiscard]] Rows half() const { return transposed_.half(); }
  /// The gradient in the covariance of the state with the last observation.
  [[nodiscard]] const double* cross() const { return cross_.data(); }

 private:
  const simd::RowKernels& kernels_ = simd::row_kernels();
  Filter& filter_;
  Covariance covariance_ = Covariance::kIgnored;
  Operator transposed_;
  Belief gradient_;
  Matrix spare_lanes_;
  std::vector<double> cross_;
  Matrix gains_;  ///< for each observation, the gradients so far in its gain and its variance
  std::vector<double> variances_;
  std::vector<double> carried_;
};

/// What was known of the directions at a step after which the terms' weights change.
struct Snapshot {
  int64_t step;
  int64_t known;
  Matrix solution;
};

// The passes backwards. Each takes a filter that has run to the end and been rebased on `estimate`.
void smooth(const Task& task, Filter& filter, const Estimate& estimate);
void differentiate(const Task& task, Filter& filter, const Estimate& estimate, std::vector<Snapshot> snapshots);

}  // namespace credence::state_space::scan
