#pragma once

#include <credence/mcmc/chains.h>
#include <credence/mcmc/metric.h>
#include <torch/arg.h>

namespace credence {

/// Also has chains, warmup, draws, generator and the other mcmc::ChainSettings.
struct NutsOptions : mcmc::ChainArguments<NutsOptions> {
  TORCH_ARG(Metric, metric) = Metric::kAuto;
  /// The mean acceptance rate for which the step size is tuned. Raise it if there are divergences. By default it is
  /// 0.8 for a posterior that the warm-up finds close to normal, and up to 0.97 for others or after divergences.
  /// Very far from normal, the step size found for that default is then halved.
  TORCH_ARG(std::optional<double>, target_acceptance);
  /// In units of the metric. If it is given, it is not tuned.
  TORCH_ARG(std::optional<double>, step_size);
  /// A trajectory has fewer than 2 to this power of leapfrog steps.
  TORCH_ARG(int64_t, max_tree_depth) = 10;
};

/// The No-U-Turn sampler: Hamiltonian Monte Carlo that finds the length of each trajectory by itself.
Draws nuts(const Posterior& posterior, const NutsOptions& options = {});

namespace mcmc {
/// Its kernel, for cycle(), run_chains() or replica exchange. The options' ChainSettings play no part.
Sampler nuts_sampler(const NutsOptions& options = {});
}  // namespace mcmc

}  // namespace credence
