#pragma once

#include <credence/state_space/system.h>

// What is computed in ATen operations, for a system and a state that leave nothing out.
namespace credence::state_space {

/// With a dimension of steps, which has size 1 if it is constant. `rank` is 2 for matrices and 1 for vectors.
Tensor with_steps(const Coefficient& coefficient, int64_t rank);

/// An R with R R' = covariance, up to rounding, even if that is singular.
Tensor covariance_root(const Tensor& covariance);

/// The states [..., steps, m] without noise. To draw them, put the noise in the offsets and the initial mean.
Tensor state_path(const System& system, const Tensor& initial_mean, int64_t steps);

/// The observations [..., steps, p] of those states, likewise.
Tensor observations_of(const System& system, const Tensor& states);

/// The variances [..., steps, p] of the observations, leaving out the diffuse part.
Tensor observation_variances(const System& system, const Tensor& initial_covariance, int64_t steps);

/// Which observations [..., steps, p] depend on the diffuse part; undefined if surely none does.
Tensor unknown_observations(const System& system, const Tensor& diffuse, int64_t steps);

/// The log-likelihood's terms by a filter unrolled over the steps of y, for a TorchScript trace. It ignores the diffuse
/// part, and needs every prediction to have some variance.
Tensor unrolled_log_likelihood(const System& system, const State& initial, const Tensor& y);

}  // namespace credence::state_space
