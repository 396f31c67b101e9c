#pragma once

#include <credence/layers/likelihood.h>

namespace credence::layers {

struct GaussianLikelihoodOptions {
  GaussianLikelihoodOptions() = default;
  /* implicit */ GaussianLikelihoodOptions(double variance) : variance_(variance) {}
  /// Of the noise at the start; by default a tenth of the targets' variance.
  TORCH_ARG(std::optional<double>, variance);
  TORCH_ARG(bool, trainable) = true;
  /// Whether each output has a variance of its own.
  TORCH_ARG(bool, per_output) = false;
};

/// y = f + normal noise. If f is a tensor or any normal, both the output and the loss are exact.
class GaussianLikelihoodImpl : public BuiltIn<GaussianLikelihoodImpl, Likelihood> {
 public:
  explicit GaussianLikelihoodImpl(const GaussianLikelihoodOptions& options = {});

  [[nodiscard]] std::optional<Tensor> input_for_targets(const Tensor& targets) const override { return targets; }
  void reset() override;

  GaussianLikelihoodOptions options;
  Parameter variance;

 private:
  [[nodiscard]] Conditional conditional() const override;
  void start(const Distribution& f, const Tensor& targets) override;
  [[nodiscard]] Distribution explain(const Distribution& f, const Conditional& conditional) const override;
};
TORCH_MODULE(GaussianLikelihood);

/// y ~ N(mean, exp(log scale)), where the last dimension of f holds all the means and then all the log scales. The
/// function that it reports is the means.
class HeteroscedasticLikelihoodImpl : public BuiltIn<HeteroscedasticLikelihoodImpl, Likelihood> {
 public:
  [[nodiscard]] std::optional<Tensor> input_for_targets(const Tensor& targets) const override;
  void reset() override {}

 private:
  [[nodiscard]] Conditional conditional() const override;
  [[nodiscard]] Distribution explain(const Distribution& f, const Conditional& conditional) const override;
};
TORCH_MODULE(HeteroscedasticLikelihood);

}  // namespace credence::layers
