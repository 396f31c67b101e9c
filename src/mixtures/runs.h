#pragma once

#include "mixtures/problem.h"

// What maximum likelihood and variational EM share: the iteration, the search among runs and the report.
namespace credence::em {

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

/// Iterates from each start, and keeps the best. If it `prunes`, it then empties and splits components while that
/// helps.
Run best_run(const Problem& problem, const Maximize& maximize, bool prunes = false);

/// Fills in the result's likelihood, for these components.
void score(const Problem& problem, const Normals& normals, EmResult& result);

Run maximum_likelihood(const Problem& problem);

}  // namespace credence::em
