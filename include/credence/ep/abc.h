#pragma once

#include <credence/ep/result.h>
#include <torch/arg.h>

namespace credence {

/// Simulates observation number `site` once for each row of `parameters`, with noise from `generator`. It may depend on
/// the real observations before that one. A row with a NaN matches nothing.
using SiteSimulator = std::function<Tensor(const Tensor& parameters, int64_t site, const Generator& generator)>;

struct EpAbcOptions {
  /// Matching simulations for each update of a site. By default 100 (D + 1) times the sites, and at least 4,000.
  TORCH_ARG(std::optional<int64_t>, matches);
  /// The share of a site's old value that an update keeps, in [0, 1).
  TORCH_ARG(double, damping) = 0;
  TORCH_ARG(int64_t, max_sweeps) = 10;
  TORCH_ARG(int64_t, max_simulations) = 1'000'000'000;
  /// The most rows in one call of the simulator.
  TORCH_ARG(int64_t, batch_size) = 16'384;
  TORCH_ARG(Generator, generator);
};

/// It has converged when a sweep changes it no more than Monte Carlo error explains. The evidence is a density: the
/// probability of matching, over the volume of the tolerance's ball, if that is not zero.
struct EpAbcResult : EpResult {
  using EpResult::EpResult;

  /// Of each mean, in posterior standard deviations.
  double monte_carlo_error = 0;
  int64_t simulations = 0;
  /// Those that gave NaN.
  int64_t failures = 0;
};

/// Barthelmé and Chopin's EP-ABC. Each row of `observed` is a site, which a simulation matches if it comes within the
/// Euclidean distance `tolerance`. `prior` is a normal distribution of a number or a vector.
EpAbcResult ep_abc(const Distribution& prior, const SiteSimulator& simulator, const Tensor& observed, double tolerance,
                   const EpAbcOptions& options = {});

}  // namespace credence
