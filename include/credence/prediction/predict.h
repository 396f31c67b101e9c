#pragma once

#include <credence/model/model.h>

namespace credence {

struct PredictOptions {
  /// The number of draws through a stochastic model.
  TORCH_ARG(int64_t, samples) = 100;
  /// Which of a model's distributions is meant, if it gives several.
  TORCH_ARG(std::optional<int64_t>, head);
  /// The rows that go through the model at once. By default about 4,096 rows and draws do, or 65,536 on a GPU.
  TORCH_ARG(std::optional<int64_t>, batch_size);
  /// For the draws. By default one is drawn from the global generator.
  TORCH_ARG(std::optional<uint64_t>, seed);
  /// A larger result is refused.
  TORCH_ARG(int64_t, max_bytes) = int64_t{4} << 30;
  TORCH_ARG(bool, replay) = true;
};

/// Of each target at each row. variance = epistemic + aleatoric.
struct Moments {
  Tensor mean;
  Tensor variance;
  /// The part that is doubt about weights and GP functions, which more data would remove.
  Tensor epistemic;
  /// The part that is noise in the data: the likelihood's, and that of latent variables.
  Tensor aleatoric;
};

struct PredictFunction {
  /// The distribution of the targets at each row of x. It is the last layer's if nothing before that is random.
  /// Otherwise it is a dist::MixtureSameFamily of that layer's over `samples` draws.
  Distribution operator()(const Model& model, const TensorGroup& x, const PredictOptions& options = {}) const;
  /// The same for every head.
  [[nodiscard]] std::vector<Distribution> heads(const Model& model, const TensorGroup& x,
                                                const PredictOptions& options = {}) const;
  /// The distribution of the noise-free function: what the likelihood takes, or else the last layer's mean.
  [[nodiscard]] Distribution function(const Model& model, const TensorGroup& x,
                                      const PredictOptions& options = {}) const;

  // These keep no draws, so they are quicker and smaller than the whole distribution.
  [[nodiscard]] std::pair<Tensor, Tensor> mean_and_variance(const Model& model, const TensorGroup& x,
                                                            const PredictOptions& options = {}) const;
  /// With the variance split in two, which may take a second trip through the model.
  [[nodiscard]] Moments moments(const Model& model, const TensorGroup& x, const PredictOptions& options = {}) const;
  /// log p(y | x) of each row, of all heads together unless one is chosen. A density model needs no y.
  [[nodiscard]] Tensor log_prob(const Model& model, const TensorGroup& x, const TensorGroup& y = {},
                                const PredictOptions& options = {}) const;

  /// Frees the recordings that a Sequential keeps between calls. No change to the model needs this.
  void forget(const Model& model) const;
};

/// Runs a model in evaluation mode and without gradients. All rows get the same draws, so a row's result does not
/// depend on the others or on the batch size.
inline constexpr PredictFunction predict{};  // NOLINT(readability-identifier-naming): called as a function

}  // namespace credence
