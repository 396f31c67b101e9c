#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/parameters/parameter.h>

namespace credence {

Parameter::Parameter(std::string name, Bijector transform)
    : state_(std::make_shared<State>(std::move(name), std::move(transform), at::empty({0}).requires_grad_(),
                                     std::nullopt)) {}

Tensor Parameter::value() const {
  require(is_initialized(), "{} has no value yet; build the model first", name());
  return transform().forward(raw());
}

Tensor Parameter::to_raw(const Tensor& value) const {
  require(value.is_floating_point() && value.numel() > 0,
          "{}: the value has dtype {} and shape {}; it must be floating and not empty", name(),
          c10::toString(value.scalar_type()), value.sizes());
  Tensor unconstrained = transform().inverse(value.detach()).to(value.options());
  const bool is_elementwise = unconstrained.sizes() == value.sizes();
  require_all(unconstrained.isfinite(), name(), is_elementwise ? "value" : "the unconstrained value",
              is_elementwise ? value : unconstrained, "it must be finite, and in the range of " + transform().name());
  return unconstrained;
}

void Parameter::initialize(const Tensor& value) {
  const c10::InferenceMode trainable_tensors(false);
  const at::NoGradGuard no_grad;
  raw().set_data(to_raw(value).clone(at::MemoryFormat::Contiguous));
  raw().mutable_grad().reset();
}

void Parameter::assign(const Operand& value) {
  const at::NoGradGuard no_grad;
  const Shape shape = this->value().sizes().vec();
  const Tensor given = value.to(raw().options());
  require(broadcast_shapes(given.sizes(), shape) == shape, "{}: the value has shape {}; it must broadcast to {}",
          name(), given.sizes(), shape);
  raw().copy_(to_raw(given.expand(shape)));
}

Parameter& Parameter::trainable(bool trainable) {
  raw().set_requires_grad(trainable);
  if (!trainable) raw().mutable_grad().reset();  // or an optimizer would go on applying the last gradient
  return *this;
}

Parameter& Parameter::prior(std::optional<Distribution> prior) {
  state_->prior = std::move(prior);
  return *this;
}

Tensor Parameter::log_prior() const {
  const auto& density = prior();
  if (!density) return at::zeros({}, raw().options());
  const Tensor point = value();
  const Shape shape = concatenate(density->batch_shape(), density->event_shape());
  require(broadcast_shapes(shape, point.sizes()) == point.sizes().vec(),
          "{}: its prior is {}, whose draws must broadcast to its shape {}", name(), *density, point.sizes());
  return density->to(point.options()).log_prob(point).sum();
}

}  // namespace credence
