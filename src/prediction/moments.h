#pragma once

#include "prediction/predictor.h"

namespace credence {

/// The mean and the variance over the draws of a head from Predictor::run().
std::pair<Tensor, Tensor> mean_and_variance(const Predictor& predictor, const Distribution& head);

/// The joint log density of each row's targets under such heads, mixed over the draws.
Tensor joint_log_prob(const Predictor& predictor, const std::vector<Distribution>& heads, const TensorGroup& targets);

/// With w for the aleatoric draws and t for the epistemic ones, the epistemic variance is E_w Var_t E[y | t, w].
Moments moments_of(Predictor& predictor, const TensorGroup& x, size_t index);

}  // namespace credence
