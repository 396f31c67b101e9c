#pragma once

#include <credence/joint/posterior.h>
#include <credence/smc/result.h>
#include <torch/arg.h>

namespace credence {

struct SmcOptions {
  /// In each run.
  TORCH_ARG(int64_t, particles) = 1000;
  TORCH_ARG(int64_t, runs) = 4;
  /// The effective share of the particles that each rise in the inverse temperature keeps, in (0, 1).
  TORCH_ARG(double, survival) = 0.5;
  /// In one stage. Particles move until they have forgotten where they were.
  TORCH_ARG(int64_t, max_moves) = 30;
  TORCH_ARG(int64_t, max_stages) = 1000;
  /// That evaluate the model. By default at::get_num_threads().
  TORCH_ARG(int64_t, threads) = 0;
  TORCH_ARG(Generator, generator);
};

/// Sequential Monte Carlo through prior × likelihood^beta, as beta rises from 0 to 1. It gives draws and the evidence,
/// and weighs separated modes rightly. The prior must be proper.
SmcResult smc(const Posterior& posterior, const SmcOptions& options = {});

}  // namespace credence
