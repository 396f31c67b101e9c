#include "state_space/scan/sensors.h"

namespace credence::state_space::scan {
namespace {

bool has_coupled_noises(const Task& task) {
  const int64_t count = task.problem.observations;
  // A covariance that happens to be zero still has a gradient.
  if (task.problem.has(gradient_of(kObservationCovariance))) return count > 1;
  const Array covariance = task.array(kObservationCovariance);
  for (int64_t t = 0; t < (covariance.step == 0 ? 1 : task.problem.steps); ++t) {
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t j = 0; j < i; ++j) {
        if (covariance(t, i, j) + covariance(t, j, i) != 0) return true;
      }
    }
  }
  return false;
}

}  // namespace

Sensors::Sensors(const Task& task)
    : observation_(task.array(kObservation)),
      covariance_(task.array(kObservationCovariance)),
      states_(task.problem.states),
      count_(task.problem.observations),
      are_coupled_(has_coupled_noises(task)),
      varies_(observation_.step != 0 || covariance_.step != 0),
      loadings_(count_, size()),
      noise_(count_, count_) {
  for (int64_t i = 0; i < count_ && are_coupled_; ++i) loadings_[i][live(i) - 1] = 1;
}

void Sensors::load(int64_t t) {
  for (int64_t i = 0; i < count_; ++i) {
    for (int64_t j = 0; j < states_; ++j) loadings_[i][j] = observation_(t, i, j);
  }
  if (step_ < 0 || covariance_.step != 0) read_symmetric(noise_, covariance_, t, count_);
  step_ = t;
}

void Sensors::clear_noises(Rows covariance, Rows lanes) const {
  for (int64_t i = 0; i < size(); ++i) {
    std::fill(covariance[i] + (i < states_ ? states_ : 0), covariance[i] + size(), 0.0);
    if (i >= states_) std::fill_n(lanes[i], lanes.stride, 0.0);
  }
}

void Sensors::place_noises(Rows covariance) const {
  for (int64_t i = 0; i < count_; ++i) {
    for (int64_t j = 0; j < count_; ++j) covariance[live(i) - 1][live(j) - 1] = noise_[i][j];
  }
}

}  // namespace credence::state_space::scan
