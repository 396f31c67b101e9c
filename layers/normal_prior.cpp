#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/normal.h>
#include <credence/layers/normal_prior.h>

namespace credence::layers {

NormalPriorImpl::NormalPriorImpl(const NormalPriorOptions& options) : options(options) {
  require_positive("NormalPrior", "scale", options.scale());
  NormalPriorImpl::reset();
}

void NormalPriorImpl::reset() {
  scale = declare("scale", bijectors::Exp());
  if (options.trainable_mean()) loc = declare("loc");
}

Distribution NormalPriorImpl::forward(const Tensor& weights) {
  const bool has_loc = constrained_parameters().size() == 2;
  if (!is_built()) {
    require(weights.dim() == 2, "NormalPrior: the input has shape {}; it must be a matrix of weights", weights.sizes());
    const Shape shape = options.per_input() ? Shape{weights.sizes().front(), 1} : Shape{};
    scale.initialize_if_empty(at::full(shape, options.scale(), weights.options()));
    if (has_loc) loc.initialize_if_empty(at::zeros(shape, weights.options()));
  }
  return dist::Normal(has_loc ? Operand(loc.value()) : Operand(0.0), scale.value(), Validate::kNo);
}

std::string NormalPriorImpl::describe() const {
  return fmt::format("trainable_mean={}, per_input={}", options.trainable_mean(), options.per_input());
}

}  // namespace credence::layers
