#pragma once

#include <credence/distributions/bernoulli.h>
#include <credence/distributions/categorical.h>
#include <credence/distributions/count_vectors.h>

namespace credence::dist {

/// What the two families of one-hot vectors share.
template <class Derived>
class OneHot : public Parametric<Derived> {
 public:
  /// The probabilities are divided by their sum.
  static Derived from_probs(const Tensor& probs) {
    return Derived(category_logits_from_probs(Derived::kName, probs), Validate::kNo);
  }

  const Tensor& logits() const { return this->parameter(0); }
  Tensor probs() const { return logits().softmax(-1); }
  /// The distribution of the position of the 1.
  Categorical index() const { return Categorical(logits(), Validate::kNo); }

  Support support() const final { return counts_summing_to(at::ones({}, this->options())); }
  Tensor mean() const final { return probs(); }
  Tensor variance() const final { return marginals().variance(); }
  Tensor covariance() const final { return one_hot_covariance(probs()); }
  Tensor mode() const final { return encoded(index().mode()); }
  Tensor entropy() const final { return index().entropy(); }
  Distribution marginals() const final { return Bernoulli(marginal_logits(logits()), Validate::kNo); }

 protected:
  OneHot(const Tensor& logits, Validate validate)
      : Parametric<Derived>(Derived::kName, unify(Derived::kName, {logits}), {1},
                            category_shape(Derived::kName, "logits", logits)) {
    if (validate == Validate::kYes) require_category_logits(Derived::kName, this->logits());
  }

  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return encoded(index().sample(shape, generator));
  }
  Tensor log_density(const Tensor& x) const final {
    return log_mass_of_counts(x, at::ones({}, x.options()), [this](const Tensor& one_hot) {
      return weighted_log(one_hot, logits().log_softmax(-1)).sum(-1);
    });
  }

 private:
  Tensor encoded(const Tensor& k) const {
    return (k.unsqueeze(-1) == at::arange(this->event_shape().front(), k.options())).type_as(logits());
  }
};

/// A vector of zeros with a 1 at k, with probability softmax(logits)[..., k]. Draws have the dtype of the logits.
class OneHotCategorical final : public OneHot<OneHotCategorical> {
 public:
  static constexpr const char* kName = "OneHotCategorical";
  explicit OneHotCategorical(const Tensor& logits, Validate validate = Validate::kYes) : OneHot(logits, validate) {}
};

/// The same draws, which pass gradients on as if they were the probabilities. That estimate is biased.
class OneHotCategoricalStraightThrough final : public OneHot<OneHotCategoricalStraightThrough> {
 public:
  static constexpr const char* kName = "OneHotCategoricalStraightThrough";
  explicit OneHotCategoricalStraightThrough(const Tensor& logits, Validate validate = Validate::kYes)
      : OneHot(logits, validate) {}

  bool is_reparameterized() const override { return true; }

 private:
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    const Tensor p = probs();
    return OneHot::draw(shape, generator) + (p - p.detach());
  }
};

}  // namespace credence::dist
