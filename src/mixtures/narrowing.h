#pragma once

#include "mixtures/conjugate.h"

namespace credence::em {

/// The default prior has the size of all the data, which a far group stretches. If `prior` widens a component that has
/// rows enough to speak for itself, this gives one that does not, and that keeps whatever was `given`.
std::optional<Conjugate> narrowed(const Problem& problem, const Conjugate& prior, const GaussianMixturePrior& given,
                                  const Statistics& statistics);

}  // namespace credence::em
