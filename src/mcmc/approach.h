#pragma once

#include <credence/mcmc/kernel.h>

namespace credence::mcmc {

/// Moves a state that is far out in the tails uphill, to about the edge of the typical set. Out there a trajectory turns
/// after a step or two, so a sampler would take hundreds. Gives a first guess at each coordinate's scale.
std::vector<double> approach_typical_set(Evaluator& evaluator, State& state);

}  // namespace credence::mcmc
