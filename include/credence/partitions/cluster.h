#pragma once

#include <credence/partitions/clustering.h>
#include <credence/partitions/sampler_options.h>

namespace credence {

struct ClusterOptions : partitions::SamplerArguments<ClusterOptions, /*kSplitMerge=*/4> {
  TORCH_ARG(PartitionPrior, prior) = PartitionPrior::dirichlet_process();
  /// Whether each iteration ends with a sweep of collapsed Gibbs.
  TORCH_ARG(bool, gibbs) = true;
};

/// Samples the partitions of `points`, [N] or [N, D], under a conjugate mixture with its parameters integrated out, by
/// particle Gibbs split-merge (Bouchard-Côté, Doucet and Roth) and collapsed Gibbs.
Clustering cluster(const Tensor& points, const ClusterOptions& options = {});

}  // namespace credence
