#pragma once

#include <credence/smc/abc.h>

#include "smc/population.h"

namespace credence::particles {

/// A prior and a simulator, on unconstrained points [count, D].
struct AbcModel {
  std::function<Tensor(int64_t count)> sample_prior;
  /// With the Jacobian.
  std::function<Tensor(const Tensor& points)> log_prior;
  std::function<Values(const Tensor& points)> constrain;
  JointSimulator simulator;
};

AbcResult run_abc(const AbcModel& model, const Tensor& observed, const AbcOptions& options);

}  // namespace credence::particles
