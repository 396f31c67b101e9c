#pragma once

#include <credence/mcmc/chains.h>
#include <credence/mcmc/metric.h>
#include <torch/arg.h>

namespace credence {

/// Also has chains, warmup, draws, generator and the other mcmc::ChainSettings.
struct RandomWalkOptions : mcmc::ChainArguments<RandomWalkOptions> {
  TORCH_ARG(Metric, metric) = Metric::kAuto;
  /// For which the step size is tuned; by default from 0.44 in one dimension down to 0.234 in many.
  TORCH_ARG(std::optional<double>, target_acceptance);
  /// A proposal's standard deviation, in units of the metric. If it is given, it is not tuned.
  TORCH_ARG(std::optional<double>, step_size);
  /// In each step; by default five for each dimension, after which a well-tuned chain has mostly forgotten its start.
  TORCH_ARG(std::optional<int64_t>, proposals);
};

/// Metropolis with normal proposals, whose covariance is learned during warm-up. It needs no gradient.
Draws random_walk(const Posterior& posterior, const RandomWalkOptions& options = {});

namespace mcmc {
/// Its kernel, for cycle(), run_chains() or replica exchange. The options' ChainSettings play no part.
Sampler random_walk_sampler(const RandomWalkOptions& options = {});
}  // namespace mcmc

}  // namespace credence
