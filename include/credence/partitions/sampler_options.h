#pragma once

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

// Unlike TORCH_ARG's, this setter returns the derived type, so that calls chain in any order.
#define CREDENCE_SAMPLER_ARG(name)                                  \
  Self& name(const decltype(SamplerSettings::name)& value) {        \
    settings_.name = value;                                         \
    return static_cast<Self&>(*this);                               \
  }                                                                 \
  [[nodiscard]] const auto& name() const { return settings_.name; } \
  auto& name() { return settings_.name; }

/// The base of each sampler's options, with its default for split_merge.
template <class Self, int64_t kSplitMerge>
class SamplerArguments {
 public:
  CREDENCE_SAMPLER_ARG(component)
  CREDENCE_SAMPLER_ARG(split_merge)
  CREDENCE_SAMPLER_ARG(particles)
  CREDENCE_SAMPLER_ARG(initial)
  CREDENCE_SAMPLER_ARG(chains)
  CREDENCE_SAMPLER_ARG(warmup)
  CREDENCE_SAMPLER_ARG(draws)
  CREDENCE_SAMPLER_ARG(thin)
  CREDENCE_SAMPLER_ARG(max_labels)
  CREDENCE_SAMPLER_ARG(threads)
  CREDENCE_SAMPLER_ARG(generator)

  [[nodiscard]] const SamplerSettings& settings() const { return settings_; }

 private:
  SamplerSettings settings_{.split_merge = kSplitMerge};
};

#undef CREDENCE_SAMPLER_ARG

}  // namespace credence::partitions
