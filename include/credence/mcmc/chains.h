#pragma once

#include <credence/core/setting.h>
#include <credence/diagnostics/draws.h>
#include <credence/mcmc/kernel.h>

namespace credence {
namespace mcmc {

/// How chains are run, whatever their kernel. Each sampler's options have a setter for each of these.
struct ChainSettings {
  int64_t chains = 4;
  /// Steps before the kept ones. By default at least 200, and more for as long as the kernel is still tuning itself.
  std::optional<int64_t> warmup{};
  /// Kept, in each chain.
  int64_t draws = 1000;
  /// Steps for each kept draw.
  int64_t thin = 1;
  /// Chains that run at once; by default at::get_num_threads(). With two or more for each chain they share the rows of
  /// a large model, which changes its rounding. Otherwise the draws do not depend on it.
  std::optional<int64_t> threads{};
  /// Variables without a starting value start within this distance of zero, in unconstrained space.
  double start_radius = 2;
  /// A progress bar on standard error; by default, if that is a terminal.
  std::optional<bool> progress{};
  /// With false, the model's own code runs at every point.
  bool replay = true;
  Generator generator{};
};

/// The base of each sampler's options.
template <class Self>
class ChainArguments {
 public:
  CREDENCE_SETTING(ChainSettings, chains)
  CREDENCE_SETTING(ChainSettings, warmup)
  CREDENCE_SETTING(ChainSettings, draws)
  CREDENCE_SETTING(ChainSettings, thin)
  CREDENCE_SETTING(ChainSettings, threads)
  CREDENCE_SETTING(ChainSettings, start_radius)
  CREDENCE_SETTING(ChainSettings, progress)
  CREDENCE_SETTING(ChainSettings, replay)
  CREDENCE_SETTING(ChainSettings, generator)

  // Implicit, so that run_chains() takes any sampler's options.
  operator const ChainSettings&() const { return settings_; }

 private:
  ChainSettings settings_;
};

}  // namespace mcmc

struct ChainOptions : mcmc::ChainArguments<ChainOptions> {};

/// Runs chains of any kernel. The options are a ChainOptions, or those of any sampler.
Draws run_chains(const Posterior& posterior, const mcmc::Sampler& sampler, const mcmc::ChainSettings& options = {});

}  // namespace credence
