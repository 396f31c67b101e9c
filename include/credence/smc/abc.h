#pragma once

#include <credence/joint/joint.h>
#include <credence/smc/result.h>
#include <torch/arg.h>

namespace credence {

/// Gives simulated summaries [count, ...] for parameters [count, ...], with noise from `generator`. A row with a NaN or
/// an infinity has failed, and matches nothing. It is called from the caller's thread only.
using Simulator = std::function<Tensor(const Tensor& parameters, const Generator& generator)>;
/// The same for the variables and deterministic sites of a Joint.
using JointSimulator = std::function<Tensor(const Values& parameters, const Generator& generator)>;

/// [count], from simulated summaries [count, ...] and the observed ones [...], both in float64.
using AbcDistance = std::function<Tensor(const Tensor& simulated, const Tensor& observed)>;

struct AbcOptions {
  /// In each run.
  TORCH_ARG(int64_t, particles) = 1000;
  TORCH_ARG(int64_t, runs) = 4;
  /// The last tolerance. By default it falls until under 1% of simulations would match, and then on for as long as it
  /// still shapes the posterior.
  TORCH_ARG(std::optional<double>, tolerance);
  /// The share of the particles that each lower tolerance keeps, in (0, 1).
  TORCH_ARG(double, survival) = 0.5;
  /// By default Euclidean.
  TORCH_ARG(AbcDistance, distance);
  /// Whether each summary is first divided by its median absolute deviation under the prior. By default it is, unless a
  /// tolerance or a distance is given.
  TORCH_ARG(std::optional<bool>, standardize);
  /// Never exceeded.
  TORCH_ARG(int64_t, max_simulations) = 10'000'000;
  TORCH_ARG(int64_t, max_stages) = 1000;
  /// The most rows in one call of the simulator.
  TORCH_ARG(int64_t, batch_size) = 16'384;
  TORCH_ARG(Generator, generator);
};

/// Its evidence is the prior probability that a simulation falls within the tolerance. The draws have the statistic
/// "distance".
struct AbcResult : SmcResult {
  /// The one reached.
  double tolerance = 0;
  /// What each summary was divided by.
  Tensor summary_scale;
  int64_t simulations = 0;
  int64_t failures = 0;
};

/// Approximate Bayesian computation by SMC: draws of the parameters whose simulations fall within a shrinking tolerance
/// of `observed`. The prior must be continuous. The draws have one variable, "theta".
AbcResult abc_smc(const Distribution& prior, const Simulator& simulator, const Tensor& observed,
                  const AbcOptions& options = {});
/// Every variable of `prior` is a parameter.
AbcResult abc_smc(const Joint& prior, const JointSimulator& simulator, const Tensor& observed,
                  const AbcOptions& options = {});

}  // namespace credence
