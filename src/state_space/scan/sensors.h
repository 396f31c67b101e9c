#pragma once

#include "state_space/scan/matrix.h"

namespace credence::state_space::scan {

/// The observations of one step, as scalar ones that are taken in turn.
///
/// Where their noises are coupled, these join the state for the step and the observations become exact. That needs no
/// factorisation, so any of them may be missing and the covariance may be singular. The noise of the first observation
/// comes last, so that what is still in play is always a leading block.
class Sensors {
 public:
  explicit Sensors(const Task& task);

  void move_to(int64_t t) {
    if (step_ < 0 || (varies_ && step_ != t)) load(t);
  }

  [[nodiscard]] bool are_coupled() const { return are_coupled_; }
  /// Of the state, with any noises.
  [[nodiscard]] int64_t size() const { return live(0); }
  /// How much of that is in play at observation i. Its own noise is the last, if they are coupled.
  [[nodiscard]] int64_t live(int64_t i) const { return are_coupled_ ? states_ + count_ - i : states_; }
  [[nodiscard]] const double* loading(int64_t i) const { return loadings_[i]; }
  [[nodiscard]] const Matrix& noise() const { return noise_; }
  /// What observation i adds to the variance of loading(i) times the state.
  [[nodiscard]] double added_variance(int64_t i) const { return are_coupled_ ? 0 : noise_[i][i]; }

  /// Sets the rows of the noises to zero, and in the covariance their columns too.
  void clear_noises(Rows covariance, Rows lanes) const;
  /// Then gives them their covariance.
  void place_noises(Rows covariance) const;

 private:
  void load(int64_t t);

  Array observation_;
  Array covariance_;
  int64_t states_;
  int64_t count_;
  bool are_coupled_;
  bool varies_;
  int64_t step_ = -1;
  Matrix loadings_;
  Matrix noise_;
};

}  // namespace credence::state_space::scan
