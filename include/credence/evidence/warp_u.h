#pragma once

#include <credence/mcmc/kernel.h>

namespace credence::mcmc {

/// The Warp-U move, which jumps between the matching points of the components of `mixture`, a dist::MixtureSameFamily
/// over unconstrained space. It is exact however poor the mixture is, and takes one evaluation for each other
/// component. It does not explore a mode, so cycle() it with a local sampler. It reports "component" and "jumped".
Sampler warp_u_sampler(const Distribution& mixture);

}  // namespace credence::mcmc
