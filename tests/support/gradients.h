#pragma once

#include <torch/csrc/autograd/autograd.h>

#include <functional>

#include "support/expect.h"

namespace credence::test {

using Tensors = std::vector<at::Tensor>;

inline Tensors leaves(const Tensors& values) {
  Tensors copies;
  for (const at::Tensor& value : values) copies.push_back(value.detach().clone().requires_grad_());
  return copies;
}

/// Zeros where the output does not depend on an input.
inline Tensors gradients(const at::Tensor& output, const Tensors& inputs) {
  Tensors found =
      output.requires_grad() ? torch::autograd::grad({output}, inputs, {}, true, false, true) : Tensors(inputs.size());
  for (size_t i = 0; i < found.size(); ++i) {
    if (!found[i].defined()) found[i] = at::zeros_like(inputs[i]);
  }
  return found;
}

/// Autograd's gradient of a scalar function of float64 tensors matches central differences.
inline void expect_gradients_match(const std::function<at::Tensor(const Tensors&)>& function, const Tensors& at) {
  constexpr double kStep = 1e-6;
  const Tensors inputs = leaves(at);
  const Tensors exact = gradients(function(inputs), inputs);
  const at::NoGradGuard no_grad;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const at::Tensor estimate = at::zeros_like(inputs[i]);
    for (int64_t k = 0; k < estimate.numel(); ++k) {
      const at::Tensor element = inputs[i].view(-1)[k];
      const auto centre = element.item<double>();
      for (const double sign : {1.0, -1.0}) {
        element.fill_(centre + (sign * kStep));
        estimate.view(-1)[k] += sign * function(inputs) / (2 * kStep);
      }
      element.fill_(centre);
    }
    EXPECT_TRUE(close(exact[i], estimate, 1e-6)) << "input " << i;
  }
}

}  // namespace credence::test
