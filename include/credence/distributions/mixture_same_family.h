#pragma once

#include <credence/distributions/categorical.h>

namespace credence::dist {

/// A mixture of the distributions along the last batch dimension of `components`.
class MixtureSameFamily final : public Family {
 public:
  MixtureSameFamily(Categorical weights, Distribution components);

  [[nodiscard]] const Categorical& weights() const { return weights_; }
  [[nodiscard]] const Distribution& components() const { return components_; }

  [[nodiscard]] std::string name() const override { return "MixtureSameFamily(" + components_.name() + ")"; }
  [[nodiscard]] Support support() const override;
  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Tensor covariance() const override;
  /// The likeliest class, for a mixture of Categorical or OneHotCategorical.
  [[nodiscard]] Tensor mode() const override;
  [[nodiscard]] Distribution marginals() const override;
  [[nodiscard]] bool is_pure() const override { return components_.is_pure(); }
  [[nodiscard]] Distribution map_batch(const BatchMap& map) const override;

 private:
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
  [[nodiscard]] Tensor log_below(const Tensor& value) const override;
  [[nodiscard]] Tensor log_above(const Tensor& value) const override;
  [[nodiscard]] Tensor probability_below(const Tensor& value) const override;
  [[nodiscard]] Tensor value_at(const Tensor& probability) const override;

  /// Gives its part of a total over the components, from their weights, or the logs of those, and their distributions.
  using Partial = std::function<Tensor(const Tensor& weights, const Distribution& components)>;
  /// Totals over a few components at a time, so that a mixture of many predictions needs little more memory.
  /// `elements` is how many one component yields.
  [[nodiscard]] Tensor in_blocks(const Tensor& weights, int64_t elements, const Partial& partial,
                                 Tensor (*combine)(const Tensor&, const Tensor&)) const;
  /// The weighted mean of a statistic, which has `trailing` dimensions after that of the components.
  [[nodiscard]] Tensor average(int64_t elements, int64_t trailing,
                               const std::function<Tensor(const Distribution&)>& statistic) const;
  [[nodiscard]] Tensor log_tail(const Tensor& value, Tensor (Distribution::*tail)(const Operand&) const) const;
  [[nodiscard]] int64_t elements_with(const Tensor& value) const;
  /// The elements of all the components, for one member of the batch.
  [[nodiscard]] int64_t cost() const;

  Categorical weights_;
  Distribution components_;
};

/// The probability of each class, [..., classes], under a Categorical, a OneHotCategorical, or any mixture of them,
/// such as `predict` gives for a stochastic classifier.
Tensor class_probs(const Distribution& distribution);

}  // namespace credence::dist
