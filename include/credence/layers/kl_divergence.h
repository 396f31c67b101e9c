#pragma once

#include <credence/layers/layer.h>

namespace credence::layers {

struct KLDivergenceOptions {
  KLDivergenceOptions() = default;
  template <std::convertible_to<Distribution> D>
  /* implicit */ KLDivergenceOptions(D prior) : prior_(std::move(prior)) {}
  /// N(0, I) by default. A prior over single numbers serves for each element.
  TORCH_ARG(std::optional<Distribution>, prior);
};

/// Passes a distribution on, and adds its KL divergence from the prior to the loss of each row.
class KLDivergenceImpl : public BuiltIn<KLDivergenceImpl, Layer> {
 public:
  explicit KLDivergenceImpl(KLDivergenceOptions options = {});

  Distribution forward(const Distribution& q);
  [[nodiscard]] bool is_pure() const override { return BuiltIn::is_pure() && is_pure_prior(options.prior()); }
  void reset() override {}
  [[nodiscard]] std::string describe() const override;

  KLDivergenceOptions options;
};
TORCH_MODULE(KLDivergence);

}  // namespace credence::layers
