#pragma once

#include <credence/distributions/distribution.h>

namespace credence::dist {

/// The normal with mean `loc` [..., d] and covariance L L', where L is the lower triangle of `scale_tril` [..., d, d].
class MultivariateNormalTriL final : public Family {
 public:
  MultivariateNormalTriL(const Operand& loc, const Tensor& scale_tril, Validate validate = Validate::kYes);

  [[nodiscard]] const Tensor& loc() const { return parameters()[0]; }
  /// Zero above the diagonal.
  [[nodiscard]] const Tensor& scale_tril() const { return parameters()[1]; }

  [[nodiscard]] std::string name() const override { return "MultivariateNormalTriL"; }
  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Tensor covariance() const override;
  [[nodiscard]] Tensor mode() const override;
  [[nodiscard]] Tensor entropy() const override;
  [[nodiscard]] Distribution marginals() const override;
  [[nodiscard]] bool is_reparameterized() const override { return true; }
  [[nodiscard]] bool is_pure() const override { return true; }
  [[nodiscard]] Distribution map_batch(const BatchMap& map) const override;

 private:
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;

  explicit MultivariateNormalTriL(const std::vector<Tensor>& parameters);
};

}  // namespace credence::dist
