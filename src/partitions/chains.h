#pragma once

#include <credence/core/error.h>
#include <credence/partitions/clustering.h>
#include <credence/partitions/sampler_options.h>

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

void check_settings(std::string_view caller, const SamplerSettings& settings);

/// The partition that `initial` gives each chain, or none if it is undefined.
std::vector<Partition> given_starts(std::string_view caller, const Tensor& initial, int64_t chains, int64_t rows,
                                    const PartitionPrior& prior);

/// Runs the sampler that `start` makes for each chain, on threads.
Clustering run_chains(const std::shared_ptr<const ComponentModel>& model, const PartitionPrior& prior,
                      const SamplerSettings& settings,
                      const std::function<std::unique_ptr<Sampler>(int64_t chain, ScalarRandom&)>& start);

}  // namespace credence::partitions
