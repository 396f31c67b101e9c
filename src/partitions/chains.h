#pragma once

#include <credence/core/error.h>
#include <credence/partitions/clustering.h>

#include <functional>

#include "partitions/loops/partition.h"

namespace credence::partitions {

/// One Markov chain over partitions.
class Sampler {
 public:
  Sampler() = default;
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  virtual ~Sampler() = default;

  /// Returns how many split-merge moves changed the number of clusters.
  virtual int64_t iterate(bool is_warmup, ScalarRandom& random) = 0;
  /// The present partition, which becomes that draw.
  virtual Partition observe(int64_t draw) = 0;
};

struct Schedule {
  int64_t chains, warmup, draws, thin, max_labels, threads;
  Generator generator;
  bool has_given_start;
};

/// Checks the options that both samplers have.
template <class Options>
Schedule schedule_of(std::string_view caller, const Options& options) {
  const auto at_least = [&](std::string_view name, int64_t value, int64_t least) {
    require(value >= least, "{}: {} is {}, but must be at least {}", caller, name, value, least);
    return value;
  };
  at_least("split_merge", options.split_merge(), 0);
  at_least("particles", options.particles(), 2);
  return {.chains = at_least("chains", options.chains(), 1),
          .warmup = at_least("warmup", options.warmup(), 0),
          .draws = at_least("draws", options.draws(), 1),
          .thin = at_least("thin", options.thin(), 1),
          .max_labels = at_least("max_labels", options.max_labels(), 1),
          .threads = at_least("threads", options.threads(), 0),
          .generator = options.generator(),
          .has_given_start = options.initial().defined()};
}

/// The partition that `initial` gives each chain, or none if it is undefined.
std::vector<Partition> given_starts(std::string_view caller, const Tensor& initial, int64_t chains, int64_t rows,
                                    const PartitionPrior& prior);

/// Runs the sampler that `start` makes for each chain, on threads.
Clustering run_chains(const std::shared_ptr<const ComponentModel>& model, const PartitionPrior& prior,
                      const Schedule& schedule,
                      const std::function<std::unique_ptr<Sampler>(int64_t chain, ScalarRandom&)>& start);

}  // namespace credence::partitions
