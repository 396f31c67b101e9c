#pragma once

#include "mixtures/problem.h"

// The components with which a run's first E step scores the rows.
namespace credence::em {

Normals k_means_start(const Problem& problem, uint64_t seed);
/// From the option `start`.
Normals given_start(const Problem& problem);
/// These components, with the rows of `whole` shared by k-means between it and `spare`.
Normals split_start(const Problem& problem, const Normals& normals, int64_t whole, int64_t spare, uint64_t seed);

}  // namespace credence::em
