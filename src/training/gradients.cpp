#include "training/gradients.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>

#include "replay/graph/graph.h"

namespace credence {

std::vector<Tensor> gradients_of(const Tensor& loss, const std::vector<Tensor>& parameters) {
  require(loss.requires_grad() && !parameters.empty(),
          "the loss depends on no trainable parameter; every layer is frozen, or has none");
  std::vector<Tensor> gradients = torch::autograd::grad({loss}, parameters, {}, /*retain_graph=*/false,
                                                        /*create_graph=*/false, /*allow_unused=*/true);
  require(std::ranges::any_of(gradients, &Tensor::defined),
          "the loss depends on none of the optimizer's parameters; make it from this model's parameters()");
  for (Tensor& gradient : gradients) {
    if (gradient.defined()) gradient = gradient.to_dense();
  }
  return gradients;
}

bool is_finite(const Tensor& contiguous) {
  if (!contiguous.defined()) return true;
  if (!contiguous.is_cpu() || !replay::is_real(contiguous.scalar_type()))
    return contiguous.isfinite().all().item<bool>();
  return simd::all_finite(replay::real_type(contiguous.scalar_type()), contiguous.const_data_ptr(), contiguous.numel());
}

bool run_finite(replay::Step& step, std::span<const Tensor>& results) {
  results = step.run();
  if (std::ranges::all_of(results, is_finite)) return true;
  results = step.redo_eagerly();
  return std::ranges::all_of(results, is_finite);
}

}  // namespace credence
