#pragma once

#include <credence/joint/posterior.h>
#include <credence/model/model.h>

// A module with priors on its parameters, as a joint model. Each run lends the module other values and then gives its
// own back, so no other thread may use the module meanwhile.
namespace credence {

/// The variables are the trainable parameters, under their names, and then the targets at `x`: "y", or "y0", "y1" and
/// so on for several heads. `default_prior` serves each element of a parameter that has no prior of its own.
Joint joint_of(const Model& model, const TensorGroup& x, const std::optional<Distribution>& default_prior = {});

/// That with the targets pinned, starting from the present values. A density model needs no `y`.
Posterior posterior_of(const Model& model, const TensorGroup& x, const TensorGroup& y = {},
                       const std::optional<Distribution>& default_prior = {});

}  // namespace credence
