#pragma once

#include <credence/mcmc/chains.h>
#include <credence/mcmc/metric.h>
#include <torch/arg.h>

namespace credence {

/// Also has chains, warmup, draws, generator and the other mcmc::ChainSettings.
struct HmcOptions : mcmc::ChainArguments<HmcOptions> {
  TORCH_ARG(Metric, metric) = Metric::kAuto;
  /// The mean acceptance rate for which the step size is tuned. Raise it if there are divergences. By default it is
  /// 0.8 for a posterior that the warm-up finds close to normal, and up to 0.97 for others or after divergences.
  /// Very far from normal, the step size found for that default is then halved.
  TORCH_ARG(std::optional<double>, target_acceptance);
  /// In units of the metric. If it is given, it is not tuned.
  TORCH_ARG(std::optional<double>, step_size);
  /// In each trajectory. By default as many as cover 1 to 3 units of the metric, at random, and at most 1024.
  TORCH_ARG(std::optional<int64_t>, leapfrog_steps);
  /// Each trajectory's step size varies at random by up to this share, so that none keeps returning to its start.
  TORCH_ARG(double, jitter) = 0.2;
};

/// Hamiltonian Monte Carlo that accepts or rejects the end of each trajectory.
Draws hmc(const Posterior& posterior, const HmcOptions& options = {});

namespace mcmc {
/// Its kernel, for cycle(), run_chains() or replica exchange. The options' ChainSettings play no part.
Sampler hmc_sampler(const HmcOptions& options = {});
}  // namespace mcmc

}  // namespace credence
