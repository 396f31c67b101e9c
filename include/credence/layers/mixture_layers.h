#pragma once

#include <credence/layers/distribution_layers.h>
#include <credence/layers/stage.h>

// Distribution layers that give a dist::MixtureSameFamily. Each takes a logit for each component, and then the input
// of each component in turn.
namespace credence::layers {

struct MixtureOptions {
  MixtureOptions(int64_t components, Stage component) : components_(components), component_(std::move(component)) {}
  TORCH_ARG(int64_t, components);
  /// It gets [..., components, its params_size], and must read only along the last dimension.
  TORCH_ARG(Stage, component);
  TORCH_ARG(ToTensor, to_tensor);
};

class MixtureLayer : public DistributionLayer {
 public:
  explicit MixtureLayer(MixtureOptions options);

  /// Refused unless the component is a DistributionLayer, since any other does not say what it takes.
  [[nodiscard]] int64_t params_size() const override;
  void check_targets(const Tensor& targets) const override;
  [[nodiscard]] std::string describe() const override;

  MixtureOptions options;

 protected:
  [[nodiscard]] Distribution distribution(const Tensor& x) const override;
  [[nodiscard]] ToTensor conversion() const override { return options.to_tensor(); }
  void check_input(const Tensor& x) const override;
  void adopt_component();
};

template <class Derived>
class BuiltInMixture : public BuiltInHead<Derived, MixtureLayer> {
 public:
  void reset() override { this->adopt_component(); }

 protected:
  BuiltInMixture(int64_t components, const Stage& component, const ToTensor& to_tensor)
      : BuiltInHead<Derived, MixtureLayer>(MixtureOptions(components, component).to_tensor(to_tensor)) {
    this->adopt_component();
  }
};

/// A mixture of what any layer gives, a DistributionLambda too.
class MixtureSameFamilyImpl : public BuiltInMixture<MixtureSameFamilyImpl> {
 public:
  MixtureSameFamilyImpl(int64_t components, const Stage& component, const ToTensor& to_tensor = {});
  explicit MixtureSameFamilyImpl(const MixtureOptions& options);

  using MixtureLayer::params_size;
  static int64_t params_size(int64_t components, int64_t component_params_size) {
    return components * (1 + component_params_size);
  }
};
TORCH_MODULE(MixtureSameFamily);

/// A mixture of IndependentNormal(event). By default the event is one number.
class MixtureNormalImpl : public BuiltInMixture<MixtureNormalImpl> {
 public:
  explicit MixtureNormalImpl(int64_t components, const EventOptions& event = Shape());

  using MixtureLayer::params_size;
  static int64_t params_size(int64_t components, int64_t event_size = 1) {
    return MixtureSameFamilyImpl::params_size(components, IndependentNormalImpl::params_size(event_size));
  }
};
TORCH_MODULE(MixtureNormal);

/// A mixture of IndependentLogistic(event). By default the event is one number.
class MixtureLogisticImpl : public BuiltInMixture<MixtureLogisticImpl> {
 public:
  explicit MixtureLogisticImpl(int64_t components, const EventOptions& event = Shape());

  using MixtureLayer::params_size;
  static int64_t params_size(int64_t components, int64_t event_size = 1) {
    return MixtureSameFamilyImpl::params_size(components, IndependentLogisticImpl::params_size(event_size));
  }
};
TORCH_MODULE(MixtureLogistic);

/// A mixture of OneHotCategorical(classes). As in TensorFlow Probability, here the components come second.
class CategoricalMixtureOfOneHotCategoricalImpl : public BuiltInMixture<CategoricalMixtureOfOneHotCategoricalImpl> {
 public:
  CategoricalMixtureOfOneHotCategoricalImpl(const EventOptions& classes, int64_t components);

  using MixtureLayer::params_size;
  static int64_t params_size(int64_t classes, int64_t components) {
    return MixtureSameFamilyImpl::params_size(components, OneHotCategoricalImpl::params_size(classes));
  }
};
TORCH_MODULE(CategoricalMixtureOfOneHotCategorical);

}  // namespace credence::layers
