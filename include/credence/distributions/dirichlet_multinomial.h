#pragma once

#include <credence/distributions/beta_binomial.h>
#include <credence/distributions/count_vectors.h>

namespace credence::dist {

/// A multinomial whose probabilities are drawn from Dirichlet(concentration).
class DirichletMultinomial final : public Parametric<DirichletMultinomial> {
 public:
  DirichletMultinomial(const Operand& total_count, const Tensor& concentration, Validate validate = Validate::kYes)
      : Parametric("DirichletMultinomial", unify("DirichletMultinomial", {total_count, concentration}), {0, 1},
                   category_shape("DirichletMultinomial", "concentration", concentration)) {
    require(event_shape().front() > 1, "DirichletMultinomial: concentration has shape {}; it needs two categories",
            concentration.sizes());
    if (validate == Validate::kNo) return;
    require_count(name(), "total_count", this->total_count());
    require_positive(name(), "concentration", this->concentration());
  }

  const Tensor& total_count() const { return parameter(0); }
  const Tensor& concentration() const { return parameter(1); }

  Support support() const override { return counts_summing_to(total_count()); }
  Tensor mean() const override { return marginals().mean(); }
  Tensor variance() const override { return marginals().variance(); }
  Tensor covariance() const override {
    const Tensor sum = concentration().sum(-1);
    return math::unsqueeze_back(total_count() * (total_count() + sum) / (1 + sum), 2) *
           one_hot_covariance(concentration() / sum.unsqueeze(-1));
  }
  Distribution marginals() const override {
    return BetaBinomial(total_count().unsqueeze(-1), concentration(),
                        concentration().sum(-1, /*keepdim=*/true) - concentration(), Validate::kNo);
  }

 private:
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    const Tensor each = math::expand_front(over_batch(concentration().detach(), 1), shape);
    const Tensor logits = math::log_gamma_noise(concentration().detach(), each, generator);
    return multinomial_noise(total_count(), logits, like(shape), generator);
  }
  Tensor log_density(const Tensor& x) const override {
    return log_mass_of_counts(x, total_count(), [this](const Tensor& k) {
      if (!math::is_modest(total_count()) || !math::is_modest(concentration())) {
        const Tensor a = concentration().to(at::kDouble);  // as in BetaBinomial
        const Tensor wide = math::log_multisets(a, k.to(at::kDouble)).sum(-1) -
                            math::log_multisets(a.sum(-1), total_count().to(at::kDouble));
        return wide.type_as(k);
      }
      const Tensor sum = concentration().sum(-1);
      return log_arrangements(total_count(), k) + ((concentration() + k).lgamma() - concentration().lgamma()).sum(-1) +
             (sum.lgamma() - (sum + total_count()).lgamma());
    });
  }
};

}  // namespace credence::dist
