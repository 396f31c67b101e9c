#pragma once

#include <ATen/ATen.h>

#include <cmath>

namespace credence::layers {

/// Uniform on ±1 / sqrt(inputs), as in torch::nn::Linear, in the dtype and on the device of the input `x`.
inline at::Tensor initial_weights(at::IntArrayRef shape, const at::Tensor& x, const at::Generator& generator) {
  const double bound = 1 / std::sqrt(static_cast<double>(x.sizes().back()));
  return at::empty(shape, at::kDouble).uniform_(-bound, bound, generator).to(x.options());
}

}  // namespace credence::layers
