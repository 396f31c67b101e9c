#pragma once

#include "state_space/scan/information.h"
#include "state_space/scan/sensors.h"
#include "state_space/scan/settling.h"

namespace credence::state_space::scan {

/// The Kalman recursion for one task, given the directions' coefficients, and its record for a pass backwards.
class Filter {
 public:
  /// What can be recalled. Beliefs are large, so those of a long series are found again from checkpoints.
  enum class Keep : uint8_t { kNothing, kUpdates, kBeliefs };

  /// One scalar observation.
  struct Update {
    enum class Kind : uint8_t { kMissing, kCertain, kNoisy };

    Kind kind;
    double variance;
    const double* gain;
    /// Of each lane. Unless it is noisy, these are 0 for the series whose value is possible.
    const double* errors;
  };

  Filter(const Task& task, Keep keep, double vague_ratio);

  /// From the prediction for step t to the filtered belief.
  void observe(int64_t t);
  /// From there to the prediction for step t + 1.
  void advance(int64_t t);

  /// Moves the directions into the prediction for step t, with the estimate that the steps before it give, if they are
  /// by now known well enough for that to cost no accuracy. Their lanes are then dropped.
  void try_to_collapse(int64_t t, const Estimate& estimate);

  /// After the last step, changes the lanes of the belief and of the record.
  void rebase(const Estimate& estimate);
  /// Makes step t's record available. Steps are recalled from the last to the first; belief() is lost.
  void recall(int64_t t);

  [[nodiscard]] Update update(int64_t t, int64_t i) const {
    const int64_t source = (sources_[t - first_] * count_) + i;
    return {kinds_[source], variances_[source], gains_[source], errors_at(t, i)};
  }
  [[nodiscard]] Rows filtered_covariance(int64_t t) const { return covariances_.from(sources_[t - first_] * rows_); }
  [[nodiscard]] Rows filtered_lanes(int64_t t) const { return rows_of_step(lanes_, rows_, t); }

  [[nodiscard]] const Start& start() const { return start_; }
  [[nodiscard]] const Belief& belief() const { return belief_; }
  [[nodiscard]] Sensors& sensors() { return sensors_; }
  /// Whether step t has the covariances of the step before.
  [[nodiscard]] bool is_steady(int64_t t) const { return is_steady_[t]; }
  /// Whether they are copied, which those of a checkpoint's step never are. belief() then keeps the predicted one.
  [[nodiscard]] bool is_copied(int64_t t) const { return is_steady_[t] && (keep_ != Keep::kBeliefs || t != first_); }
  [[nodiscard]] bool has_directions(int64_t t) const { return t < collapse_; }
  [[nodiscard]] bool collapses_after(int64_t t) const { return t + 1 == collapse_; }
  /// The directions' lanes when they were collapsed.
  [[nodiscard]] Rows collapsed() const { return collapsed_.from(0, series_); }
  [[nodiscard]] int64_t width(int64_t t) const { return has_directions(t) ? belief_.lanes.stride() : padded(series_); }

 private:
  /// How many of the record's steps before t have directions.
  [[nodiscard]] int64_t wide_steps(int64_t t) const { return std::max<int64_t>(std::min(collapse_, t) - first_, 0); }
  /// In a record with `count` rows for each step. Those without directions lie closer, so the rest is never touched.
  [[nodiscard]] Rows rows_of_step(const Matrix& record, int64_t count, int64_t t) const {
    const int64_t wide = wide_steps(t);
    return {record[wide * count] + ((t - first_ - wide) * count * width(t)), width(t)};
  }
  [[nodiscard]] double* errors_at(int64_t t, int64_t i) const { return rows_of_step(errors_, count_, t)[i]; }
  [[nodiscard]] bool has_other_gaps(int64_t t) const;
  void condition_covariance(int64_t t, int64_t i);
  void condition_lanes(int64_t t, int64_t i);
  void mark_impossible(int64_t t, int64_t i, double* errors) const;
  void repair(int64_t i, const double* gain, double variance);
  [[nodiscard]] Matrix propagate(int64_t t, const Matrix& lanes) const;
  void collapse();

  const simd::RowKernels& kernels_ = simd::row_kernels();
  int64_t steps_;
  int64_t states_;
  int64_t count_;
  int64_t series_;
  Keep keep_;
  Sensors sensors_;
  Start start_;
  Belief belief_;
  int64_t collapse_;  ///< the first step without directions
  Matrix collapsed_;
  Settling settling_;
  std::vector<bool> is_steady_;
  bool is_recalling_ = false;

  Operator transition_;
  Array state_noise_;
  Matrix state_noise_now_;
  std::vector<Array> y_;
  std::vector<Array> y_offsets_;
  std::vector<Array> state_offsets_;
  Matrix state_offsets_now_;
  Matrix spare_lanes_;
  std::vector<double> cross_;  ///< the covariance of the state with an observation

  // The record of the steps from first_ on.
  int64_t rows_;
  int64_t segment_;
  int64_t first_ = 0;
  std::vector<Belief> checkpoints_;
  int64_t source_ = 0;
  std::vector<int64_t> sources_;  ///< for each step, where its covariances are among those that were computed
  std::vector<Update::Kind> kinds_;
  std::vector<double> variances_;
  Matrix gains_;
  Matrix errors_;
  Matrix covariances_;
  Matrix lanes_;
};

}  // namespace credence::state_space::scan
