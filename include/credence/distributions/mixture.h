#pragma once

#include <credence/distributions/categorical.h>

namespace credence::dist {

/// A mixture of distributions of any families, with one event shape. Either all have densities or all are discrete.
class Mixture final : public Family {
 public:
  Mixture(const Categorical& weights, const std::vector<Distribution>& components);
  /// The probabilities are divided by their sum.
  Mixture(const Tensor& probs, const std::vector<Distribution>& components)
      : Mixture(Categorical::from_probs(probs), components) {}

  const Categorical& weights() const { return weights_; }
  const std::vector<Distribution>& components() const { return components_; }

  std::string name() const override;
  Support support() const override;
  Tensor mean() const override;
  Tensor variance() const override;
  Tensor covariance() const override;
  Distribution marginals() const override;
  bool is_pure() const override;
  Distribution map_batch(const BatchMap& map) const override;

 private:
  using Statistic = std::function<Tensor(const Distribution&)>;

  Mixture(const Categorical& weights, const std::vector<Distribution>& components, const at::TensorOptions& options);

  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  Tensor log_density(const Tensor& value) const override;
  Tensor log_below(const Tensor& value) const override;
  Tensor log_above(const Tensor& value) const override;
  Tensor value_at(const Tensor& probability) const override;

  /// The weighted mean of a statistic, which has `trailing` dimensions after the batch.
  Tensor average(int64_t trailing, const Statistic& statistic) const;
  /// The same in logarithms.
  Tensor log_average(const Statistic& log_statistic) const;

  Categorical weights_;
  std::vector<Distribution> components_;
};

}  // namespace credence::dist
