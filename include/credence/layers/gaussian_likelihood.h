#pragma once

#include <credence/layers/layer.h>

namespace credence::layers {

struct GaussianLikelihoodOptions {
  GaussianLikelihoodOptions() = default;
  /* implicit */ GaussianLikelihoodOptions(double variance) : variance_(variance) {}
  /// Of the noise at the start; by default a tenth of the targets' variance.
  TORCH_ARG(std::optional<double>, variance);
  TORCH_ARG(bool, trainable) = true;
};

/// y = f + noise, with one variance for all outputs. If f is a tensor or an independent normal, both the output and
/// the loss, -E log p(y | f), are exact. Any other f is sampled.
class GaussianLikelihoodImpl : public BuiltIn<GaussianLikelihoodImpl, Layer> {
 public:
  explicit GaussianLikelihoodImpl(const GaussianLikelihoodOptions& options = {});

  Distribution forward(const Distribution& f);
  [[nodiscard]] std::optional<Tensor> input_for_targets(const Tensor& targets) const override { return targets; }
  void reset() override;

  GaussianLikelihoodOptions options;
  Parameter variance;
};
TORCH_MODULE(GaussianLikelihood);

}  // namespace credence::layers
