#pragma once

#include <credence/model/batches.h>
#include <credence/model/model.h>

namespace credence {

struct LossOptions {
  /// Monte Carlo samples for each row.
  TORCH_ARG(int64_t, samples) = 1;
  /// Above 1, the importance-weighted bound over this many draws of each row's latent variables.
  TORCH_ARG(int64_t, importance_samples) = 1;
  /// Multiplies every KL term in the total.
  TORCH_ARG(Operand, kl_weight) = 1.0;
  TORCH_ARG(Generator, generator);
  /// Whether calls that repeat in a training loop may be replayed, with the gradient of their total.
  TORCH_ARG(bool, replay) = true;
};

struct LossTerm {
  std::string name;
  Tensor value;  ///< a scalar, for one row of the data
};

/// total = nll + kl_weight sum(kl) + sum(priors). With a weight of 1 it estimates the negative ELBO divided by N.
/// With importance samples the terms are still the ELBO's, and the total is less than their sum.
struct Loss {
  Tensor total;
  Tensor nll;                    ///< the batch's mean of -E log p(y)
  std::vector<LossTerm> kl;      ///< for each layer: the batch's mean of a per-row KL, or a global KL / N
  std::vector<LossTerm> priors;  ///< for each parameter with a prior: -log p(value) / N
};

struct LossFunction {
  Loss operator()(const Model& model, const Batch& batch, const LossOptions& options = {}) const;
  /// Frees the recordings that are kept with the model.
  void forget(const Model& model) const;
};

/// The objective, for a loop of your own. N is the row count at the model's last build.
inline constexpr LossFunction loss{};  // NOLINT(readability-identifier-naming): called as a function

}  // namespace credence
