#pragma once

#include <credence/distributions/binomial.h>
#include <credence/distributions/categorical.h>
#include <credence/distributions/count_vectors.h>

namespace credence::dist {

/// How often each category comes up in `total_count` draws with probabilities softmax(logits).
class Multinomial final : public Parametric<Multinomial> {
 public:
  Multinomial(const Operand& total_count, const Tensor& logits, Validate validate = Validate::kYes)
      : Parametric("Multinomial", unify("Multinomial", {total_count, logits}), {0, 1},
                   category_shape("Multinomial", "logits", logits)) {
    if (validate == Validate::kNo) return;
    require_count(name(), "total_count", this->total_count());
    require_category_logits(name(), this->logits());
  }
  static Multinomial from_probs(const Operand& total_count, const Tensor& probs) {
    return {total_count, category_logits_from_probs("Multinomial", probs)};
  }

  const Tensor& total_count() const { return parameter(0); }
  const Tensor& logits() const { return parameter(1); }
  Tensor probs() const { return logits().softmax(-1); }

  Support support() const override { return counts_summing_to(total_count()); }
  Tensor mean() const override { return total_count().unsqueeze(-1) * probs(); }
  Tensor variance() const override { return marginals().variance(); }
  Tensor covariance() const override { return math::unsqueeze_back(total_count(), 2) * one_hot_covariance(probs()); }
  Tensor entropy() const override {
    // The counts are independent Poisson ones, given their sum.
    const auto log_poisson = [](const Tensor& k, const Tensor& rate) {
      return math::log_poisson(k, rate, at::where(rate > 0, rate, 1).log());
    };
    const auto term = [&, rate = mean()](const Tensor& k, const Tensor&) { return log_poisson(k.clamp_min(0), rate); };
    return log_poisson(total_count(), total_count()) - count_expectation(marginals().family(), term).sum(-1);
  }
  Distribution marginals() const override {
    return Binomial(total_count().unsqueeze(-1), marginal_logits(logits()), Validate::kNo);
  }

 private:
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return multinomial_noise(total_count(), logits(), like(shape), generator);
  }
  Tensor log_density(const Tensor& x) const override {
    return log_mass_of_counts(x, total_count(), [this](const Tensor& k) {
      const Tensor log_probs = logits().log_softmax(-1);
      // Adding zero gives the result the batch shape of the total.
      if (!math::is_modest(total_count())) return math::log_multinomial(k, log_probs) + 0 * total_count();
      return log_arrangements(total_count(), k) + weighted_log(k, log_probs).sum(-1);
    });
  }
};

}  // namespace credence::dist
