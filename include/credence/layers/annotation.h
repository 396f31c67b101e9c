#pragma once

#include <credence/distributions/distribution.h>

namespace torch::nn {
class Module;
}

namespace credence {

/// What a layer says about the distribution that it gives, to the layers after it, the loss and prediction. It travels
/// with the handle. Every member may be left out.
struct Annotation {
  /// What a following tensor layer gets in place of a draw.
  std::function<Tensor(const Distribution&)> to_tensor{};
  /// What Pass::sample() gives in place of an independent draw for each row.
  std::function<Tensor()> draw{};
  /// Whether its spread is doubt about the model, which more data would remove, as a GP's is.
  bool is_epistemic = false;

  // A likelihood's output is p(y) = E p(y | f).
  /// E log p(y | f), which the loss uses in place of log_prob().
  std::function<Tensor(const Tensor& targets)> expected_log_prob{};
  /// The distribution of f, with its own annotation.
  std::optional<Distribution> function{};
  /// The variance of E[y | f], where f was integrated out and not sampled. It has the shape of the mean.
  std::function<Tensor()> explained_variance{};

  // Layer::as_own() or a Sequential fills these in. They are read only while the model runs.
  /// The layer whose check_targets() applies.
  const torch::nn::Module* maker = nullptr;
  /// The makers of its input, of their input and so on, for as long as those are distributions.
  std::vector<const torch::nn::Module*> sources{};
};

}  // namespace credence
