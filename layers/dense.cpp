#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/layers/dense.h>

#include "initial_weights.h"

namespace credence::layers {

DenseImpl::DenseImpl(const DenseOptions& options) : options(options) {
  require(options.units() > 0, "Dense: units is {}; it must be positive", options.units());
  DenseImpl::reset();
}

void DenseImpl::reset() {
  weight = declare("weight");
  if (options.bias()) bias = declare("bias");
}

Tensor DenseImpl::forward(const Tensor& x) {
  const Tensor input = as_real(x);
  const bool has_bias = constrained_parameters().size() == 2;
  if (!is_built()) {
    check_width(input);
    const at::Generator generator = make_generator(seed_);
    weight.initialize_if_empty(initial_weights({options.units(), input.sizes().back()}, input, generator));
    if (has_bias) bias.initialize_if_empty(initial_weights({options.units()}, input, generator));
  }
  check_width(input, weight.raw().sizes().back());
  return at::linear(input, weight.value(), has_bias ? bias.value() : Tensor());
}

std::string DenseImpl::describe() const { return fmt::format("units={}, bias={}", options.units(), options.bias()); }

}  // namespace credence::layers
