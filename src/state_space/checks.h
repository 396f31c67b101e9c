#pragma once

#include <credence/state_space/system.h>

#include "state_space/kalman.h"

namespace credence::state_space {

inline constexpr const char* kFamilyName = "LinearGaussianStateSpace";

Mask varying_in(const System& system);

/// The distribution's parameters, in the order of the scan's slots, with zeros for what was left out. Refuses shapes
/// that do not fit together.
std::vector<Tensor> parameters_of(const System& system, const State& initial, int64_t steps);

/// Refuses parameters that are not finite, and covariances that are not symmetric and positive semi-definite, from
/// the parameter `first` on.
void check_values(const std::vector<Tensor>& parameters, int first = 0);

/// Refuses loadings on diffuse states that are so far apart that the scan would take the smaller for rounding error.
void check_diffuse_loadings(std::string_view owner, const System& system, const State& initial);

}  // namespace credence::state_space
