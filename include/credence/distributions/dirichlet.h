#pragma once

#include <credence/distributions/parametric.h>

namespace credence::dist {

/// The distribution on the simplex whose density is proportional to prod x_i^(a_i - 1), for `concentration` a [..., d].
class Dirichlet final : public Parametric<Dirichlet> {
 public:
  explicit Dirichlet(const Tensor& concentration, Validate validate = Validate::kYes);

  [[nodiscard]] const Tensor& concentration() const { return parameter(0); }

  /// The logs of a draw. They stay exact where small concentrations take sample() below the least normal number.
  [[nodiscard]] Tensor sample_log(at::IntArrayRef shape = {}, const Generator& generator = {}) const;
  /// log_prob(exp(log_value)), for finite logs of a point on the simplex.
  [[nodiscard]] Tensor log_prob_from_log(const Tensor& log_value) const;
  /// The mean of the logs.
  [[nodiscard]] Tensor mean_log() const;
  /// log B(a)
  [[nodiscard]] Tensor log_normalizer() const;

  [[nodiscard]] Support support() const override;
  [[nodiscard]] bool is_reparameterized() const override { return true; }
  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Tensor covariance() const override;
  [[nodiscard]] Tensor mode() const override;
  [[nodiscard]] Tensor entropy() const override;
  [[nodiscard]] Distribution marginals() const override;

 private:
  [[nodiscard]] Tensor total() const { return concentration().sum(-1, /*keepdim=*/true); }
  [[nodiscard]] Tensor log_gamma_draws(at::IntArrayRef shape, const Generator& generator) const;
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
};

}  // namespace credence::dist
