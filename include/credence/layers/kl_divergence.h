#pragma once

#include <credence/layers/stage.h>

namespace credence::layers {

struct KLDivergenceOptions {
  KLDivergenceOptions() = default;
  template <std::convertible_to<Distribution> D>
  /* implicit */ KLDivergenceOptions(D prior) : prior_(std::move(prior)) {}
  /// N(0, I) by default. A prior over single numbers serves for each element.
  TORCH_ARG(std::optional<Distribution>, prior);
};

/// Passes a distribution on, and adds its KL divergence from the prior to the loss of each row. Where there
/// is no formula, one draw estimates it, and the next layer gets that same draw.
class KLDivergenceImpl : public BuiltIn<KLDivergenceImpl, Layer> {
 public:
  explicit KLDivergenceImpl(KLDivergenceOptions options = {});
  /// The prior comes from a density model, which is trained with the rest: a Flow or a GaussianMixture, which start
  /// from draws of the distribution that reaches this layer, or a Sequential of a Variable and a distribution layer.
  explicit KLDivergenceImpl(const Stage& prior);

  Distribution forward(const Distribution& q);
  [[nodiscard]] bool is_pure() const override { return BuiltIn::is_pure() && is_pure_prior(options.prior()); }
  void reset() override;
  [[nodiscard]] const std::optional<Stage>& prior_model() const { return prior_model_; }
  [[nodiscard]] std::string describe() const override;

  KLDivergenceOptions options;

 private:
  [[nodiscard]] static Distribution prior_from(const Stage& model, const Tensor& draws);

  std::optional<Stage> prior_model_;
};
TORCH_MODULE(KLDivergence);

}  // namespace credence::layers
