#pragma once

#include "mcmc/hamiltonian.h"
#include "mcmc/tuning.h"

namespace credence::mcmc {

/// The same kernel, with a warm-up that tunes its metric and step size.
std::unique_ptr<Kernel> tuned(std::unique_ptr<HamiltonianKernel> kernel, const Tuning& tuning,
                              std::optional<int64_t> warmup);

}  // namespace credence::mcmc
