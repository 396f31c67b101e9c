#pragma once

#include <credence/mcmc/nuts.h>

namespace credence {

/// Also has chains, warmup (1000 by default), draws, generator and the other mcmc::ChainSettings.
struct ReplicaExchangeOptions : mcmc::ChainArguments<ReplicaExchangeOptions> {
  /// In each chain, from the posterior itself to the hottest.
  TORCH_ARG(int64_t, replicas) = 8;
  /// Of the hottest replica. By default 0, which leaves the prior alone, or 0.001 if there is no proper prior.
  TORCH_ARG(std::optional<double>, least_inverse_temperature);
  /// A fixed ladder that falls from 1, in place of the two above. By default it is tuned for equal swap rates.
  TORCH_ARG(std::vector<double>, inverse_temperatures);
  /// What moves each replica.
  TORCH_ARG(mcmc::Sampler, sampler) = mcmc::nuts_sampler();
};

/// Parallel tempering, for posteriors with separate modes. Replica k samples prior x likelihood^beta[k], and neighbours
/// swap places. Beside those of the coldest replica's kernel, the statistics are inverse_temperature [chain, draw, K],
/// swap_rate [chain, draw, K - 1], and round_trips: the journeys from coldest to hottest and back that ended there.
Draws replica_exchange(const Posterior& posterior, const ReplicaExchangeOptions& options = {});

}  // namespace credence
