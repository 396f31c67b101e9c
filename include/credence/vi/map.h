#pragma once

#include <credence/joint/evaluator.h>
#include <torch/arg.h>

#include <iosfwd>

namespace credence {

struct MapOptions {
  /// Without the Jacobian the result is the mode of the variables as the model declares them. With it, it is the mode
  /// in unconstrained space, which seldom lies at the edge of a support.
  TORCH_ARG(bool, jacobian) = false;
  /// False leaves out the free variables' priors, for maximum likelihood.
  TORCH_ARG(bool, prior) = true;
  /// Further searches from random points. The highest that converges is kept.
  TORCH_ARG(int64_t, restarts) = 0;
  /// Random starts are uniform within this distance of zero, and restarts within it of any given starting values.
  TORCH_ARG(double, radius) = 2;
  /// For each search.
  TORCH_ARG(int64_t, max_iterations) = 2000;
  /// A search ends when the log density is expected to rise by less than this.
  TORCH_ARG(double, tolerance) = 1e-12;
  /// How many steps L-BFGS remembers.
  TORCH_ARG(int64_t, history) = 20;
  TORCH_ARG(Replay, replay) = Replay::kYes;
  TORCH_ARG(Generator, generator);
};

struct MapResult {
  Values values;           ///< the free variables and the deterministic sites
  Tensor unconstrained;    ///< [D]
  double log_density = 0;  ///< the sum of the terms that were maximised
  bool converged = false;
  double gradient_norm = 0;  ///< the largest element in size
  int64_t iterations = 0;    ///< of the search that was kept
  int64_t evaluations = 0;   ///< of all searches
  /// The log density at the end of each search. If they differ, there are several modes.
  std::vector<double> optima;
  std::vector<std::string> warnings;
  replay::Report replay;

  const Tensor& operator[](std::string_view name) const { return values[name]; }
  [[nodiscard]] bool is_reliable() const { return warnings.empty(); }
};

/// Maximises the log density by L-BFGS in unconstrained space. The variables' units do not matter.
MapResult find_map(const Posterior& posterior, const MapOptions& options = {});

std::ostream& operator<<(std::ostream& stream, const MapResult& result);

}  // namespace credence
