#pragma once

#include <credence/partitions/clustering.h>
#include <credence/partitions/sampler_options.h>

namespace credence {

/// Each chain has a ladder of its own. Without split-merge moves, a component that has emptied under a tiny
/// concentration is almost never filled again.
struct OverfittedOptions : partitions::SamplerArguments<OverfittedOptions, /*kSplitMerge=*/1> {
  /// More than the data need.
  TORCH_ARG(int64_t, components) = 10;
  /// Of the symmetric Dirichlet prior on the weights. Each occupied component costs about -log(concentration) nats.
  TORCH_ARG(double, concentration) = 0x1p-12;
  /// The greater concentrations of the tempered copies, in falling order. By default they halve from 1/2 to
  /// 1/16, and then quarter.
  TORCH_ARG(std::optional<std::vector<double>>, ladder);
};

/// Its clusters are the occupied components at the last rung.
struct OverfittedMixture : Clustering {
  /// [rung]: the ladder, and then the target's concentration.
  Tensor concentrations;
  /// [rung - 1]: the share of accepted swaps between each rung and the next, after warm-up.
  Tensor swap_rates;
  /// int64 [chain, draw, rung]: the number of occupied components. The warnings cover only the last rung's.
  Tensor occupied;
  /// [rung, components + 1]: the probability of each such number.
  Tensor occupied_probs;
  /// [chain, draw, components] in falling order. An empty component's is of the order of -1 / concentration.
  Tensor log_weights;
};

/// Fits too many components to `points`, [N] or [N, D], under a prior that empties the spare ones, by Gibbs sampling
/// with tempering of that prior (van Havre, White, Rousseau and Mengersen).
OverfittedMixture overfitted_mixture(const Tensor& points, const OverfittedOptions& options = {});

}  // namespace credence
