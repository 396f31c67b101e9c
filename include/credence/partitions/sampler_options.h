#pragma once

#include <credence/core/setting.h>
#include <credence/core/tensor.h>
#include <credence/partitions/component_prior.h>

namespace credence::partitions {

/// The options that both samplers over partitions have.
struct SamplerSettings {
  /// By default BetaBernoulli() if every value is 0 or 1, and otherwise NormalInverseWishart().
  std::optional<ComponentPrior> component{};
  /// The split-merge moves in each iteration, and the particles in each move.
  int64_t split_merge = 0;
  int64_t particles = 8;
  /// Labels [N] or [chains, N] to start from. By default each chain allocates the points in a random order.
  Tensor initial{};

  int64_t chains = 4;
  int64_t warmup = 500;
  int64_t draws = 2000;
  /// Iterations for each draw.
  int64_t thin = 1;
  /// If all draws' labels would be more than this many, only evenly spaced draws keep theirs.
  int64_t max_labels = int64_t{1} << 25;
  /// 0 means at::get_num_threads().
  int64_t threads = 0;
  Generator generator{};
};

/// The base of each sampler's options, with its default for split_merge.
template <class Self, int64_t kSplitMerge>
class SamplerArguments {
 public:
  CREDENCE_SETTING(SamplerSettings, component)
  CREDENCE_SETTING(SamplerSettings, split_merge)
  CREDENCE_SETTING(SamplerSettings, particles)
  CREDENCE_SETTING(SamplerSettings, initial)
  CREDENCE_SETTING(SamplerSettings, chains)
  CREDENCE_SETTING(SamplerSettings, warmup)
  CREDENCE_SETTING(SamplerSettings, draws)
  CREDENCE_SETTING(SamplerSettings, thin)
  CREDENCE_SETTING(SamplerSettings, max_labels)
  CREDENCE_SETTING(SamplerSettings, threads)
  CREDENCE_SETTING(SamplerSettings, generator)

  [[nodiscard]] const SamplerSettings& settings() const { return settings_; }

 private:
  SamplerSettings settings_{.split_merge = kSplitMerge};
};

}  // namespace credence::partitions
