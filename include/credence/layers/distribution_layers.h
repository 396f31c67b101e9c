#pragma once

#include <credence/layers/layer.h>

// Layers without parameters that read a distribution off the last dimension of their input.
namespace credence::layers {

struct EventOptions {
  /* implicit */ EventOptions(int64_t event_size) : event_shape_{event_size} {}
  /* implicit */ EventOptions(Shape event_shape) : event_shape_(std::move(event_shape)) {}
  TORCH_ARG(Shape, event_shape);
};

class DistributionLayer : public Layer {
 public:
  explicit DistributionLayer(EventOptions options);

  [[nodiscard]] std::string describe() const override;

  EventOptions options;

 protected:
  [[nodiscard]] int64_t event_size() const;
  /// The block of the last dimension that starts at index `block` event_size(), in the event's shape.
  [[nodiscard]] Tensor event_block(const Tensor& x, int64_t block) const;
  [[nodiscard]] Distribution independent(Distribution base) const;
};

/// Takes all the means, then all the scales as softplus(x) + 1e-6.
class IndependentNormalImpl : public BuiltIn<IndependentNormalImpl, DistributionLayer> {
 public:
  explicit IndependentNormalImpl(const EventOptions& options);

  Distribution forward(const Tensor& x);
  static int64_t params_size(int64_t event_size) { return 2 * event_size; }
  void reset() override {}
};
TORCH_MODULE(IndependentNormal);

/// Takes logits. A target between 0 and 1, such as a grey pixel, is read as the probability of a 1.
class IndependentBernoulliImpl : public BuiltIn<IndependentBernoulliImpl, DistributionLayer> {
 public:
  explicit IndependentBernoulliImpl(const EventOptions& options);

  Distribution forward(const Tensor& x);
  static int64_t params_size(int64_t event_size) { return event_size; }
  void check_targets(const Tensor& targets) const override;
  void reset() override {}
};
TORCH_MODULE(IndependentBernoulli);

/// Takes the mean, then the scale's lower triangle as bijectors::FillScaleTriL reads it.
class MultivariateNormalTriLImpl : public BuiltIn<MultivariateNormalTriLImpl, DistributionLayer> {
 public:
  explicit MultivariateNormalTriLImpl(int64_t event_size);

  Distribution forward(const Tensor& x);
  static int64_t params_size(int64_t event_size) { return event_size * (event_size + 3) / 2; }
  void reset() override {}
};
TORCH_MODULE(MultivariateNormalTriL);

}  // namespace credence::layers
