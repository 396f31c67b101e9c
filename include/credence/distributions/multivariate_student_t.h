#pragma once

#include <credence/distributions/parametric.h>

namespace credence::dist {

/// The vectors loc + L z / sqrt(c / df), where z is standard normal, c is chi-squared with `df` degrees of freedom, and
/// L is the lower triangle of `scale_tril` [..., d, d].
class MultivariateStudentT final : public Parametric<MultivariateStudentT> {
 public:
  MultivariateStudentT(const Operand& df, const Operand& loc, const Tensor& scale_tril,
                       Validate validate = Validate::kYes);

  [[nodiscard]] const Tensor& df() const { return parameter(0); }
  [[nodiscard]] const Tensor& loc() const { return parameter(1); }
  [[nodiscard]] const Tensor& scale_tril() const { return parameter(2); }

  [[nodiscard]] Support support() const override { return Support::real(); }
  [[nodiscard]] bool is_reparameterized() const override { return true; }
  [[nodiscard]] Tensor mode() const override { return over_batch(loc(), 1); }
  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Tensor covariance() const override;
  [[nodiscard]] Tensor entropy() const override;
  [[nodiscard]] Distribution marginals() const override;

 private:
  explicit MultivariateStudentT(const std::vector<Tensor>& parameters);

  [[nodiscard]] double size() const { return static_cast<double>(event_shape().front()); }
  [[nodiscard]] Tensor log_normalizer() const;
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
};

}  // namespace credence::dist
