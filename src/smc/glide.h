#pragma once

#include <credence/joint/evaluator.h>

#include "smc/population.h"

namespace credence::particles {

struct Trajectory {
  Tensor scale_tril;  ///< of the covariance that the metric stands for
  double step;
  int64_t leapfrogs;
};

/// One Hamiltonian Monte Carlo transition for every particle, in lockstep. The evaluator gives gradients and is
/// tempered. Returns the mean probability of acceptance.
double glide(const Particles& particles, Evaluator& evaluator, const Trajectory& trajectory,
             const Generator& generator);

}  // namespace credence::particles
