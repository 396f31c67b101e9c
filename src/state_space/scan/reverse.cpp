#include "state_space/scan/reverse.h"

#include <utility>

namespace credence::state_space::scan {
namespace {

Array transposed(const Array& array) { return {array.data, array.step, array.col, array.row}; }

}  // namespace

Reverse::Reverse(const Task& task, Filter& filter)
    : filter_(filter),
      transposed_(transposed(task.array(kTransition)), task.problem.states, task.problem.states),
      gradient_{Matrix(filter.sensors().size(), filter.sensors().size()),
                Matrix(filter.sensors().size(), filter.width(0))},
      spare_lanes_(gradient_.lanes.clone()),
      cross_(zeros(filter.sensors().size())),
      gains_(task.problem.observations, filter.sensors().size()),
      variances_(task.problem.observations),
      carried_(filter.width(0)) {}

void Reverse::retreat(int64_t t, Covariance covariance) {
  covariance_ = covariance;
  Sensors& sensors = filter_.sensors();
  sensors.move_to(t);
  transposed_.move_to(t);
  if (covariance == Covariance::kCarried) transposed_.sandwich(gradient_.covariance, gradient_.covariance);
  transposed_.apply(spare_lanes_, gradient_.lanes, filter_.width(t));
  std::swap(spare_lanes_, gradient_.lanes);
  if (sensors.are_coupled()) sensors.clear_noises(gradient_.covariance, gradient_.lanes);
}

// Forwards, with M = P z: F = z'M + h, K = M / F, e = y - z'X, X += K e', P -= M M' / F.
void Reverse::unobserve(int64_t t, int64_t i, double* errors, double& variance, bool through_gain) {
  const Filter::Update update = filter_.update(t, i);
  const int64_t live = filter_.sensors().live(i);
  const int64_t width = filter_.width(t);
  const double* loading = filter_.sensors().loading(i);
  double* cross = cross_.data();
  double* gain = gains_[i];
  if (covariance_ != Covariance::kIgnored) {
    variances_[i] += variance;
    if (through_gain) kernels_.dots(cross, gradient_.lanes, update.errors, live, width);
    for (int64_t j = 0; j < live && through_gain; ++j) gain[j] += cross[j];
  }
  if (covariance_ == Covariance::kCarried) {
    kernels_.combine(cross, update.gain, gradient_.covariance, live, padded(live));
    const double precision = 1 / update.variance;
    for (int64_t j = 0; j < live; ++j) {
      gain[j] = (gain[j] * precision) - cross[j];
      cross[j] = gain[j] - cross[j];
    }
    const double whole = std::exchange(variances_[i], 0.0) - dot(update.gain, gain, live);
    variance = whole;
    for (int64_t j = 0; j < live; ++j) {
      cross[j] += whole * loading[j];
      gain[j] = 0;
    }
    kernels_.add_symmetric(gradient_.covariance, 0.5, loading, cross, live, padded(live));
  }
  kernels_.combine(carried_.data(), update.gain, gradient_.lanes, live, width);
  for (int64_t lane = 0; lane < width; ++lane) errors[lane] += carried_[lane];
  kernels_.add_outer(gradient_.lanes, -1, loading, errors, live, width);
}

}  // namespace credence::state_space::scan
