#pragma once

#include <functional>

#include "state_space/scan/matrix.h"

namespace credence::state_space::scan {

/// Whether two successive covariances show that a recursion has converged. The more `steps` it may have taken, the
/// slower it may be and the less they may differ; the change still to come is then about 1e-10 of the variances.
bool have_converged(Rows a, Rows b, int64_t size, int64_t steps);

/// Finds when the covariance recursion of a constant system has reached its fixed point, so that steps may be copied.
///
/// The covariance must have stopped changing, and the filter must have forgotten where it started. The second bounds
/// the change still to come, and means that the covariance's derivatives have converged too.
class Settling {
 public:
  explicit Settling(const Task& task);

  /// Starts a step, which is like the last one unless it is `disturbed`, from this covariance.
  void begin(bool disturbed, Rows covariance);
  /// Ends it with this covariance. `propagate` takes a matrix through the step, as lanes that have no data.
  void end(Rows covariance, const std::function<Matrix(const Matrix&)>& propagate);

  /// Whether the step that has begun has the covariances of the last one.
  [[nodiscard]] bool is_steady() const { return is_steady_; }
  /// Whether end() is needed.
  [[nodiscard]] bool is_watching() const { return is_possible_ && !is_steady_ && age_ >= next_look_; }

 private:
  static constexpr int64_t kLeastWait = 4;

  [[nodiscard]] bool has_forgotten(Matrix power) const;

  int64_t states_;
  bool is_possible_ = true;
  bool is_steady_ = false;
  int64_t age_ = 0;  ///< steps since the last disturbance
  int64_t next_look_ = kLeastWait;
  Matrix before_;
};

}  // namespace credence::state_space::scan
