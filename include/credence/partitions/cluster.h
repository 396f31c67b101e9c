#pragma once

#include <credence/partitions/clustering.h>

namespace credence {

struct ClusterOptions {
  TORCH_ARG(PartitionPrior, prior) = PartitionPrior::dirichlet_process();
  /// By default BetaBernoulli() if every value is 0 or 1, and otherwise NormalInverseWishart().
  TORCH_ARG(std::optional<ComponentPrior>, component);
  /// The split-merge moves in each iteration, and the particles in each move.
  TORCH_ARG(int64_t, split_merge) = 4;
  TORCH_ARG(int64_t, particles) = 8;
  /// Whether each iteration ends with a sweep of collapsed Gibbs.
  TORCH_ARG(bool, gibbs) = true;
  /// Labels [N] or [chains, N] to start from. By default each chain allocates the points in a random order.
  TORCH_ARG(Tensor, initial);

  TORCH_ARG(int64_t, chains) = 4;
  TORCH_ARG(int64_t, warmup) = 500;
  TORCH_ARG(int64_t, draws) = 2000;
  /// Iterations for each draw.
  TORCH_ARG(int64_t, thin) = 1;
  /// If all draws' labels would be more than this many, only evenly spaced draws keep theirs.
  TORCH_ARG(int64_t, max_labels) = int64_t{1} << 25;
  /// 0 means at::get_num_threads().
  TORCH_ARG(int64_t, threads) = 0;
  TORCH_ARG(Generator, generator);
};

/// Samples the partitions of `points`, [N] or [N, D], under a conjugate mixture with its parameters integrated out, by
/// particle Gibbs split-merge (Bouchard-Côté, Doucet and Roth) and collapsed Gibbs.
Clustering cluster(const Tensor& points, const ClusterOptions& options = {});

}  // namespace credence
