#pragma once

#include <credence/layers/distribution_layer.h>

// Distribution layers of one family each. None has parameters.
namespace credence::layers {

/// Takes all the means, then all the scales as softplus(x) + 1e-6.
class IndependentNormalImpl : public BuiltInHead<IndependentNormalImpl, EventLayer> {
 public:
  explicit IndependentNormalImpl(const EventOptions& options);

  static int64_t params_size(int64_t event_size) { return 2 * event_size; }
  [[nodiscard]] int64_t params_size() const override { return params_size(event_size()); }

 protected:
  [[nodiscard]] Distribution distribution(const Tensor& x) const override;
};
TORCH_MODULE(IndependentNormal);

/// Takes all the locations, then all the scales as softplus(x) + 1e-6.
class IndependentLogisticImpl : public BuiltInHead<IndependentLogisticImpl, EventLayer> {
 public:
  explicit IndependentLogisticImpl(const EventOptions& options);

  static int64_t params_size(int64_t event_size) { return 2 * event_size; }
  [[nodiscard]] int64_t params_size() const override { return params_size(event_size()); }

 protected:
  [[nodiscard]] Distribution distribution(const Tensor& x) const override;
};
TORCH_MODULE(IndependentLogistic);

/// Takes the mean, then the scale's lower triangle as bijectors::FillScaleTriL reads it.
class MultivariateNormalTriLImpl : public BuiltInHead<MultivariateNormalTriLImpl, EventLayer> {
 public:
  explicit MultivariateNormalTriLImpl(const EventOptions& options);

  static int64_t params_size(int64_t event_size) { return event_size * (event_size + 3) / 2; }
  [[nodiscard]] int64_t params_size() const override { return params_size(event_size()); }

 protected:
  [[nodiscard]] Distribution distribution(const Tensor& x) const override;
};
TORCH_MODULE(MultivariateNormalTriL);

/// Takes logits. A target between 0 and 1, such as a grey pixel, is read as the probability of a 1.
class IndependentBernoulliImpl : public BuiltInHead<IndependentBernoulliImpl, EventLayer> {
 public:
  explicit IndependentBernoulliImpl(const EventOptions& options);

  static int64_t params_size(int64_t event_size) { return event_size; }
  [[nodiscard]] int64_t params_size() const override { return params_size(event_size()); }
  void check_targets(const Tensor& targets) const override;

 protected:
  [[nodiscard]] Distribution distribution(const Tensor& x) const override;
};
TORCH_MODULE(IndependentBernoulli);

/// Takes the logarithms of the rates. Above x = 30 the rate goes on along its tangent, so that it cannot overflow.
class IndependentPoissonImpl : public BuiltInHead<IndependentPoissonImpl, EventLayer> {
 public:
  explicit IndependentPoissonImpl(const EventOptions& options);

  static int64_t params_size(int64_t event_size) { return event_size; }
  [[nodiscard]] int64_t params_size() const override { return params_size(event_size()); }
  void check_targets(const Tensor& targets) const override;

 protected:
  [[nodiscard]] Distribution distribution(const Tensor& x) const override;
};
TORCH_MODULE(IndependentPoisson);

/// Takes a logit for each class. Targets are one-hot vectors, or any probabilities, which train by cross-entropy.
class OneHotCategoricalImpl : public BuiltInHead<OneHotCategoricalImpl, EventLayer> {
 public:
  explicit OneHotCategoricalImpl(const EventOptions& options);

  static int64_t params_size(int64_t classes) { return classes; }
  [[nodiscard]] int64_t params_size() const override { return params_size(event_size()); }
  void check_targets(const Tensor& targets) const override;

 protected:
  [[nodiscard]] Distribution distribution(const Tensor& x) const override;
};
TORCH_MODULE(OneHotCategorical);

struct CategoricalOptions {
  /* implicit */ CategoricalOptions(int64_t classes) : classes_(classes) {}
  TORCH_ARG(int64_t, classes);
  TORCH_ARG(ToTensor, to_tensor);
};

/// Takes a logit for each class. Targets are labels from 0 to classes - 1, as integers or whole floats.
class CategoricalImpl : public BuiltInHead<CategoricalImpl, DistributionLayer> {
 public:
  explicit CategoricalImpl(CategoricalOptions options);

  static int64_t params_size(int64_t classes) { return classes; }
  [[nodiscard]] int64_t params_size() const override { return params_size(options.classes()); }
  void check_targets(const Tensor& targets) const override;
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] ToTensor conversion() const override { return options.to_tensor(); }

  CategoricalOptions options;

 protected:
  [[nodiscard]] Distribution distribution(const Tensor& x) const override;
};
TORCH_MODULE(Categorical);

}  // namespace credence::layers
