#pragma once

#include <credence/model/model.h>

#include <iosfwd>

namespace credence {

struct EmOptions {
  /// The most for each start.
  TORCH_ARG(int64_t, iterations) = 1000;
  /// A run ends when an iteration changes its objective by less than this for each row. Zero runs them all.
  TORCH_ARG(double, tolerance) = 1e-6;
  /// The number of runs, each from its own k-means. The default is 4, or 1 if `start` is given.
  TORCH_ARG(std::optional<int64_t>, restarts);
  /// A dist::MixtureSameFamily, such as the layer's own distribution(), from whose moments the first run starts.
  TORCH_ARG(std::optional<Distribution>, start);
  /// [rows]. A row of weight 2 counts as two rows.
  TORCH_ARG(Tensor, weights);
  /// This share of each column's variance is added to each component's, so that none shrinks to a point.
  TORCH_ARG(double, regularization) = 1e-8;
  /// Whether variational EM goes on to empty or split each component in turn, for as long as that raises the bound.
  TORCH_ARG(bool, prune) = true;
  TORCH_ARG(Generator, generator);
};

/// Describes the run that was kept.
struct EmResult {
  double log_likelihood = 0;  ///< of the fitted layer, as a mean over the rows
  double bic = 0;             ///< lower is better
  bool converged = false;
  int64_t iterations = 0;
  std::vector<double> trace;       ///< the objective per row, at each iteration
  std::vector<double> objectives;  ///< the last one from each start
  Tensor counts;                   ///< [components]: the rows that each explains
  std::vector<int64_t> collapsed;  ///< components that only the regularization keeps from having no width
  std::vector<std::string> warnings;

  [[nodiscard]] bool is_reliable() const { return warnings.empty(); }
};

std::ostream& operator<<(std::ostream& stream, const EmResult& result);

/// Maximum likelihood for a layers::GaussianMixture, alone or as all of a Sequential, on x [rows, columns]. It replaces
/// the layer's values. A run in which no component collapsed is preferred to any in which one did.
EmResult fit_em(const Model& model, const Tensor& x, const EmOptions& options = {});

/// weights ~ Dirichlet(concentration), covariance ~ InverseWishart(df, scale), and
/// mean ~ Normal(loc, covariance / mean_precision). With diagonal covariance each column has its own such prior.
struct GaussianMixturePrior {
  /// By default 1 / components.
  TORCH_ARG(std::optional<double>, concentration);
  /// [d]; by default the data's mean.
  TORCH_ARG(Tensor, loc);
  /// By default 0.01, or less if the components lie too far apart for that.
  TORCH_ARG(std::optional<double>, mean_precision);
  /// By default d + 2, or 3 with diagonal covariance, so that `scale` is the prior mean of a covariance.
  TORCH_ARG(std::optional<double>, df);
  /// [d, d], or [d] for a diagonal; by default the data's covariance / components^(2 / d), or less if that would
  /// widen a component.
  TORCH_ARG(Tensor, scale);
};

/// The same parameters as the prior has, for each component.
struct GaussianMixturePosterior {
  Tensor concentration;   ///< [components]
  Tensor loc;             ///< [components, d]
  Tensor mean_precision;  ///< [components]
  Tensor df;              ///< [components]
  Tensor scale;           ///< [components, d, d], or [components, d] with diagonal covariance
};

struct VariationalEmResult : EmResult {
  double elbo = 0;             ///< a lower bound on the log evidence of all rows, with every constant
  GaussianMixturePrior prior;  ///< with the values that were taken from the data
  GaussianMixturePosterior posterior;
};

/// Mean-field variational Bayes for the same models. Components that the data do not need are emptied. The layer gets
/// the posterior means of the weights, means and precisions.
VariationalEmResult fit_variational_em(const Model& model, const Tensor& x, const EmOptions& options = {},
                                       const GaussianMixturePrior& prior = {});

/// [rows, components]: the probability that each row of x came from each component of the fitted layer.
Tensor responsibilities(const Model& model, const Tensor& x);

}  // namespace credence
