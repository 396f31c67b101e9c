#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/mixture_same_family.h>
#include <credence/distributions/one_hot_categorical.h>
#include <credence/layers/mixture_layers.h>

namespace credence::layers {
namespace {

/// The mixture's term in the loss, if its components have a form of their own for that.
std::function<Tensor(const Tensor&)> mixed_loss_form(const dist::Categorical& weights, const Distribution& components) {
  if (components.is<dist::OneHotCategorical>()) {
    // Soft labels meet the probabilities of the whole mixture, not those of each component.
    return [weights, logits = components.as<dist::OneHotCategorical>().logits()](const Tensor& targets) {
      const Tensor log_probs = math::log_sum_exp(weights.log_probs().unsqueeze(-1) + logits.log_softmax(-1), -2);
      return dist::weighted_log(targets, log_probs).sum(-1);
    };
  }
  if (!components.annotation().expected_log_prob) return {};
  return [weights, components](const Tensor& targets) {
    const Tensor spread = targets.unsqueeze(-1 - std::ssize(components.event_shape()));
    return math::log_sum_exp(weights.log_probs() + components.annotation().expected_log_prob(spread), -1);
  };
}

}  // namespace

MixtureLayer::MixtureLayer(MixtureOptions options) : options(std::move(options)) {
  const int64_t count = this->options.components();
  require(count > 0, "MixtureOptions: components is {}; it must be positive", count);
  require(this->options.component().module() != nullptr, "MixtureOptions: component is a null pointer");
}

void MixtureLayer::adopt_component() {
  options.component(options.component().with(adopt("component", options.component().module())));
}

int64_t MixtureLayer::params_size() const {
  const torch::nn::Module& component = *options.component().module();
  const auto* known = component.as<DistributionLayer>();
  if (known == nullptr) {
    refuse(
        "{}: the component is {}, which has no params_size; use MixtureSameFamilyImpl::params_size(components, its "
        "input size)",
        type_name(module()), type_name(component));
  }
  return MixtureSameFamilyImpl::params_size(options.components(), known->params_size());
}

void MixtureLayer::check_input(const Tensor& x) const {
  if (options.component().module()->as<DistributionLayer>() != nullptr) return check_width(x, params_size());
  const int64_t count = options.components();
  if (x.dim() > 0 && x.sizes().back() > count && x.sizes().back() % count == 0) return;
  refuse("{}: the input has shape {}; its last size must be {} logits, and as many equal blocks for the components",
         type_name(module()), x.sizes(), count);
}

Distribution MixtureLayer::distribution(const Tensor& x) const {
  const int64_t count = options.components();
  const dist::Categorical weights(x.narrow(-1, 0, count), Validate::kNo);
  Distribution components = to_distribution(options.component()(x.slice(-1, count).unflatten(-1, {count, -1})));
  const at::IntArrayRef batch = components.batch_shape();
  const int64_t loose = std::ssize(batch) - x.dim();
  if (stands_for_tensor(components) || loose < 0 || batch.slice(0, x.dim()) != weights.logits().sizes()) {
    refuse("{}: the component gives {}; it must give a distribution whose batch shape starts with {}",
           type_name(module()), stands_for_tensor(components) ? "a tensor" : format_as(components),
           weights.logits().sizes());
  }
  // All that one component gives is one event, which comes from that component as a whole.
  if (loose > 0) {
    const auto each = components.annotation().expected_log_prob;
    components = dist::Independent(components, loose);
    if (each) {
      components = components.annotated(
          {.expected_log_prob = [each, loose](const Tensor& targets) { return math::sum_last(each(targets), loose); }});
    }
  }
  return Distribution(dist::MixtureSameFamily(weights, components))
      .annotated({.expected_log_prob = mixed_loss_form(weights, components)});
}

void MixtureLayer::check_targets(const Tensor& targets) const {
  if (const auto* component = options.component().module()->as<Layer>()) component->check_targets(targets);
}

std::string MixtureLayer::describe() const {
  return options.to_tensor().described_after(fmt::format("components={}", options.components()));
}

MixtureSameFamilyImpl::MixtureSameFamilyImpl(int64_t components, const Stage& component, const ToTensor& to_tensor)
    : BuiltInMixture(components, component, to_tensor) {}

MixtureSameFamilyImpl::MixtureSameFamilyImpl(const MixtureOptions& options)
    : BuiltInMixture(options.components(), options.component(), options.to_tensor()) {}

MixtureNormalImpl::MixtureNormalImpl(int64_t components, const EventOptions& event)
    : BuiltInMixture(components, IndependentNormal(event.event_shape()), event.to_tensor()) {}

MixtureLogisticImpl::MixtureLogisticImpl(int64_t components, const EventOptions& event)
    : BuiltInMixture(components, IndependentLogistic(event.event_shape()), event.to_tensor()) {}

CategoricalMixtureOfOneHotCategoricalImpl::CategoricalMixtureOfOneHotCategoricalImpl(const EventOptions& classes,
                                                                                     int64_t components)
    : BuiltInMixture(components, OneHotCategorical(classes.event_shape()), classes.to_tensor()) {}

}  // namespace credence::layers
