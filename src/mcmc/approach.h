#pragma once

#include <credence/mcmc/kernel.h>

namespace credence::mcmc {

/// About as far as the log density of a typical point can lie below its peak.
inline double typical_depth(int64_t dimension) { return static_cast<double>(dimension) + 10; }

/// Moves a state that is far out in the tails uphill, to about the edge of the typical set. Out there a trajectory
/// turns after a step or two, so a sampler would take hundreds. Gives the log of the mass nearby, to about
/// typical_depth().
double approach_typical_set(Evaluator& evaluator, State& state);

/// A first guess at each coordinate's scale, from the curvature at the state.
std::vector<double> local_scales(Evaluator& evaluator, const State& state);

}  // namespace credence::mcmc
