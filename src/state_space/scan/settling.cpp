#include "state_space/scan/settling.h"

#include <cmath>

namespace credence::state_space::scan {

bool have_converged(Rows a, Rows b, int64_t size, int64_t steps) {
  const double tolerance = std::clamp(1e-9 / static_cast<double>(steps), 1e-14, 1e-11);
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      if (!(std::abs(a[i][j] - b[i][j]) <= tolerance * std::sqrt(std::abs(a[i][i] * a[j][j])))) return false;
    }
  }
  return true;
}

Settling::Settling(const Task& task) : states_(task.problem.states), before_(states_, states_) {
  for (const Slot slot : {kTransition, kTransitionCovariance, kObservation, kObservationCovariance}) {
    if (task.array(slot).step != 0 || task.array(gradient_of(slot)).step != 0) is_possible_ = false;
  }
}

void Settling::begin(bool disturbed, Rows covariance) {
  ++age_;
  if (disturbed) {
    is_steady_ = false;
    age_ = 1;
    next_look_ = kLeastWait;
  }
  if (is_watching()) copy(before_, covariance, states_, padded(states_));
}

void Settling::end(Rows covariance, const std::function<Matrix(const Matrix&)>& propagate) {
  next_look_ = age_ + std::max(kLeastWait, age_ / 16);
  if (!have_converged(covariance, before_, states_, age_)) return;
  const Matrix identity(states_, states_);
  for (int64_t i = 0; i < states_; ++i) identity[i][i] = 1;
  is_steady_ = has_forgotten(propagate(identity));
  if (!is_steady_) next_look_ = age_ + (age_ / 4) + kLeastWait;
}

bool Settling::has_forgotten(Matrix power) const {
  constexpr double kForgotten = 5e-6;  // covariances feel its square
  Matrix square(states_, states_);
  int64_t exponent = 1;
  for (; 2 * exponent <= age_; exponent *= 2) {
    const double size = largest(power, states_, states_);
    if (size <= kForgotten) return true;
    if (size > 1 / kForgotten / kForgotten) return false;
    multiply(Product::kSet, square, power, power, states_, states_, padded(states_));
    std::swap(square, power);
  }
  return std::pow(largest(power, states_, states_), static_cast<double>(age_) / static_cast<double>(exponent)) <=
         kForgotten;
}

}  // namespace credence::state_space::scan
