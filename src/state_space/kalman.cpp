#include "state_space/kalman.h"

#include <ATen/ATen.h>
#include <ATen/ExpandUtils.h>
#include <c10/util/accumulate.h>
#include <credence/core/error.h>
#include <credence/core/operand.h>
#include <credence/math/functions.h>
#include <credence/math/scalar_functions.h>
#include <credence/replay/primitives.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/jit/frontend/tracer.h>

namespace credence::state_space {
namespace {

using namespace scan;
using torch::autograd::variable_list;

constexpr int kDifferentiableInputs = kReadout;
constexpr Mask kCovarianceResults =
    mask_of({kNextCovariance, kFilteredCovariance, kPredictedCovariance, kSmoothedCovariance});

struct Request {
  Mask varying;
  Mask wanted;
  bool same_gaps;
};

/// Whether every series has its own element of each input that needs a gradient. One pass then gives the total and its
/// gradient, which is only scaled later.
bool has_own_gradients(at::TensorList inputs, Mask varying) {
  Shape batch;
  int64_t least = std::numeric_limits<int64_t>::max();
  for (int slot = 0; slot < kDifferentiableInputs; ++slot) {
    const at::IntArrayRef own = inputs[slot].sizes().slice(0, inputs[slot].dim() - own_rank(slot, varying));
    if (!own.empty()) batch = at::infer_size(batch, own);
    if (inputs[slot].requires_grad()) least = std::min(least, c10::multiply_integers(own));
  }
  return least == c10::multiply_integers(batch);
}

struct KalmanFunction : torch::autograd::Function<KalmanFunction> {
  static variable_list forward(torch::autograd::AutogradContext* context, at::TensorList inputs,
                               const Request& request) {
    Slots slots;
    std::ranges::copy(inputs, slots.begin());
    Mask gradients = 0;
    if (request.wanted == mask_of(kTotal) && has_own_gradients(inputs, request.varying)) {
      for (int slot = 0; slot < kDifferentiableInputs; ++slot)
        gradients |= inputs[slot].requires_grad() ? mask_of(gradient_of(slot)) : 0;
    }
    const Slots results = scan_operation(slots, request.varying, request.wanted | gradients, request.same_gaps);
    variable_list saved = inputs.vec();
    if (gradients != 0) saved.insert(saved.end(), results.begin() + kFirstGradient, results.end());
    context->save_for_backward(saved);
    context->saved_data["request"] = std::tuple(request.varying, request.wanted, request.same_gaps);
    context->set_materialize_grads(false);
    variable_list outputs;
    variable_list constant;
    for (int slot = kTotal; slot < kFirstGradient; ++slot) {
      if (!contains(request.wanted, slot)) continue;
      outputs.push_back(results[slot]);
      if (slot > kNextDiffuse) constant.push_back(results[slot]);
    }
    context->mark_non_differentiable(constant);
    return outputs;
  }

  static variable_list backward(torch::autograd::AutogradContext* context, const variable_list& weights) {
    const auto [varying, wanted, same_gaps] = context->saved_data["request"].to<std::tuple<Mask, Mask, bool>>();
    variable_list saved = context->get_saved_variables();
    variable_list gradients(kDifferentiableInputs + 1);
    if (std::ranges::none_of(weights, &Tensor::defined)) return gradients;
    Slots slots;
    std::copy_n(saved.begin(), kDifferentiableInputs, slots.begin());
    auto weight = weights.begin();
    for (int slot = kTotal; slot < kNextDiffuse; ++slot) {
      if (contains(wanted, slot)) slots[slot - kTotal + kTotalWeight] = *weight++;
    }
    if (contains(wanted, kNextDiffuse) && weight->defined()) {
      require(replay::holds(*weight == 0),
              "LinearGaussianStateSpace: a state that is still partly diffuse has no gradient; filter more data first");
    }
    if (std::none_of(slots.begin() + kTotalWeight, slots.end(), [](const Tensor& t) { return t.defined(); }))
      return gradients;

    Mask needed = 0;
    for (int slot = 0; slot < kDifferentiableInputs; ++slot)
      needed |= context->needs_input_grad(slot) ? mask_of(gradient_of(slot)) : 0;
    const bool is_ready = std::ssize(saved) > kDifferentiableInputs;
    const Slots found = is_ready ? Slots() : scan_operation(slots, varying, needed, same_gaps);
    for (int slot = 0; slot < kDifferentiableInputs; ++slot) {
      if (!contains(needed, gradient_of(slot))) continue;
      gradients[slot] = is_ready ? saved[kDifferentiableInputs + slot] *
                                       math::unsqueeze_back(slots[kTotalWeight], own_rank(slot, varying))
                                 : found[gradient_of(slot)];
    }
    if (at::GradMode::is_enabled()) forbid_second_derivative(gradients, slots);
    return gradients;
  }

  static void forbid_second_derivative(variable_list& gradients, const Slots& slots) {
    std::vector<Tensor> sources;
    std::ranges::copy_if(slots, std::back_inserter(sources), &Tensor::defined);
    for (Tensor& gradient : gradients) {
      if (!gradient.defined()) continue;
      gradient =
          math::with_gradient(gradient, sources, [](size_t, const std::vector<Tensor>&, const Tensor&) -> Tensor {
            refuse(
                "LinearGaussianStateSpace: log_prob can be differentiated only once; take differences of its gradient");
          });
    }
  }
};

bool has_same_gaps(const Tensor& y) {
  if (y.dim() == 2) return true;
  if (y.numel() == 0) return false;
  const Tensor gaps = y.detach().isnan().flatten(0, -3);
  return replay::surely(gaps == gaps[0]);
}

}  // namespace

Slots kalman(const Slots& inputs, Mask varying, Mask wanted) {
  require(!torch::jit::tracer::isTracing(),
          "LinearGaussianStateSpace: filtering and smoothing cannot be traced; do them first, and trace the forecast");
  const at::Device device = inputs[kTransition].device();
  Slots slots = inputs;
  for (Tensor& tensor : slots) {
    if (tensor.defined() && !tensor.is_cpu()) tensor = tensor.cpu();
  }
  const Request request{varying, wanted, (wanted & kCovarianceResults) != 0 && has_same_gaps(slots[kSeries])};
  const at::TensorList differentiable(slots.data(), kDifferentiableInputs);
  Slots results;
  if (wanted % mask_of(kFilteredMean) != 0 && at::GradMode::is_enabled() &&
      std::ranges::any_of(differentiable, &Tensor::requires_grad)) {
    variable_list outputs = KalmanFunction::apply(differentiable, request);
    auto output = outputs.begin();
    for (int slot = kTotal; slot < kFirstGradient; ++slot) {
      if (contains(wanted, slot)) results[slot] = std::move(*output++);
    }
  } else {
    results = scan_operation(slots, varying, wanted, request.same_gaps);
  }
  for (Tensor& result : results) {
    if (result.defined() && !device.is_cpu()) result = result.to(device);
  }
  return results;
}

}  // namespace credence::state_space
