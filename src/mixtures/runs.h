#pragma once

#include <credence/mixtures/em.h>

#include "mixtures/sweep.h"

// What maximum likelihood and variational EM share: the checked data, the starts, the iteration and the report.
namespace credence::em {

/// x as [rows, d] for a Sweep. A vector becomes one column.
Tensor as_table(std::string_view caller, const Tensor& x);

struct Problem {
  Problem(std::string_view name, const Tensor& x, int64_t count, bool full, const EmOptions& given);

  std::string_view caller;
  int64_t components;
  EmOptions options;
  Rows rows;
  double total = 0;   ///< of the weights
  Tensor mean;        ///< of the data, as for one component
  Tensor spread;      ///< each column's standard deviation, or 1 if it is constant
  Tensor ridge;       ///< the regularization, as a matrix
  Tensor covariance;  ///< of the data, with the ridge
};

/// The result of an M step.
struct Update {
  Normals normals;   ///< with which the next E step scores the rows
  double objective;  ///< summed over the rows
};
using Maximize = std::function<Update(const Statistics&)>;

struct Run {
  Normals normals;          ///< of the last M step
  Statistics statistics{};  ///< of the last E step
  EmResult result{};
};

/// Iterates from each start, and keeps the best. If it `prunes`, it then empties components while that helps.
Run best_run(const Problem& problem, const Maximize& maximize, bool prunes = false);

/// Fills in the result's likelihood, for these components.
void score(const Problem& problem, const Normals& normals, EmResult& result);

Run maximum_likelihood(const Problem& problem);

}  // namespace credence::em
