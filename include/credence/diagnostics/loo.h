#pragma once

#include <credence/diagnostics/draws.h>
#include <credence/joint/posterior.h>

namespace credence {

/// How well a model predicts each observation from the others, by Pareto-smoothed importance sampling.
struct LooResult {
  double elpd = 0;  ///< the sum of `pointwise`; higher is better
  double standard_error = 0;
  double effective_parameters = 0;  ///< by how much the log density is higher with each observation left in
  Tensor pointwise;                 ///< [observations]: each one's log predictive density given the others
  Tensor pareto_k;                  ///< [observations]
  std::vector<std::string> warnings;

  [[nodiscard]] bool is_reliable() const { return warnings.empty(); }
};

/// The observations are the independent parts of the named pinned variables, or of all, in the model's order. Only
/// the tail of each one's weights is kept, about 3 sqrt(draws) numbers.
LooResult loo(const Posterior& posterior, const Draws& draws, const std::vector<std::string>& variables = {});
/// From the log likelihood [chain, draw, ...] of each observation. `relative_ess` is the draws' effective share.
LooResult loo(const Tensor& log_likelihood, double relative_ess = 1);

struct ComparedModel {
  std::string name;
  LooResult loo;
  double difference = 0;        ///< its elpd less the best model's
  double difference_error = 0;  ///< the standard error of that, from the paired observations
  double weight = 0;            ///< in the mixture of all the models that predicts best (stacking)
};

struct Comparison {
  std::vector<ComparedModel> models;  ///< the best first

  const ComparedModel& operator[](std::string_view name) const;
};

/// Ranks models of the same observations.
Comparison compare(const std::vector<std::pair<std::string, LooResult>>& models);

std::ostream& operator<<(std::ostream& stream, const LooResult& result);
std::ostream& operator<<(std::ostream& stream, const Comparison& comparison);

}  // namespace credence
