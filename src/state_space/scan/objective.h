#pragma once

#include "state_space/scan/reverse.h"

namespace credence::state_space::scan {

/// The weighted sum of a scan's results that is being differentiated.
///
/// The likelihood up to a step is the least, over the directions' coefficients u, of a quadratic form in the errors,
/// plus a log-determinant. So the objective's gradient in one observation's errors e is that of -e' W e / 2F, for a
/// matrix W that holds the weighted posterior moments of u. With equal weights on all steps, and the final estimate's
/// lanes, W is diagonal.
class Objective {
 public:
  Objective(const Task& task, const Filter& filter, const Estimate& estimate, std::vector<Snapshot> snapshots);

  /// Sets the gradient in the belief after the last step.
  void seed(const Belief& gradient);
  /// Takes in the gradient in a belief that includes these directions of the estimate, and gives them theirs.
  void expand(const Belief& gradient, Rows directions);
  /// Steps are visited from the last to the first.
  void move_to(int64_t t);
  /// Sets the direct gradient in an update's errors, and gives that in its variance.
  double differentiate(int64_t t, const Filter::Update& update, double* errors);

 private:
  void add(const Snapshot& snapshot);

  const simd::RowKernels& kernels_ = simd::row_kernels();
  const Task& task_;
  const Filter& filter_;
  int64_t series_;
  int64_t known_;
  std::vector<Snapshot> snapshots_;
  std::vector<Array> term_weights_;
  std::vector<double> total_weights_;
  double weight_sum_ = 0;
  std::vector<double> diagonal_;  ///< of W
  Matrix coupling_;               ///< the rest of its rows for the known directions
  bool is_coupled_ = false;
  std::vector<double> scratch_;
};

}  // namespace credence::state_space::scan
