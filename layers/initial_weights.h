#pragma once

#include <ATen/ATen.h>

#include <cmath>
#include <optional>

namespace credence::layers {

/// Uniform on ±1 / sqrt(inputs), as in torch::nn::Linear, in the dtype and on the device of the input `x`. By
/// default `inputs` is its last size.
inline at::Tensor initial_weights(at::IntArrayRef shape, const at::Tensor& x, const at::Generator& generator,
                                  std::optional<int64_t> inputs = {}) {
  const double bound = 1 / std::sqrt(static_cast<double>(inputs.value_or(x.sizes().back())));
  return at::empty(shape, at::kDouble).uniform_(-bound, bound, generator).to(x.options());
}

}  // namespace credence::layers
