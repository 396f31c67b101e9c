#include "training/fused_adam.h"

#include <ATen/ATen.h>
#include <torch/optim/adam.h>
#include <torch/optim/adamw.h>

#include <algorithm>
#include <cmath>

#include "replay/graph/graph.h"
#include "training/device_adam.h"
#include "training/element_shares.h"

namespace credence {
namespace {

namespace optim = torch::optim;

bool is_flat_real(const Tensor& tensor) {
  return tensor.layout() == at::kStrided && tensor.is_contiguous() && replay::is_real(tensor.scalar_type());
}

template <class Options, class State>
bool covers(optim::Optimizer& optimizer) {
  for (const optim::OptimizerParamGroup& group : optimizer.param_groups()) {
    if (static_cast<const Options&>(group.options()).amsgrad()) return false;
    for (const Tensor& parameter : group.params()) {
      const auto matches = [&](const Tensor& t) {
        return is_flat_real(t) && t.sizes() == parameter.sizes() && t.dtype() == parameter.dtype() &&
               t.device() == parameter.device();
      };
      if (!is_flat_real(parameter) || !(parameter.is_cpu() || DeviceAdam::runs_on(parameter.device()))) return false;
      const auto found = optimizer.state().find(parameter.unsafeGetTensorImpl());
      if (found == optimizer.state().end()) continue;
      const auto& state = static_cast<const State&>(*found->second);
      if (!matches(state.exp_avg()) || !matches(state.exp_avg_sq())) return false;
    }
  }
  return true;
}

template <class State>
State& state_of(optim::Optimizer& optimizer, const Tensor& parameter) {
  auto& slot = optimizer.state()[parameter.unsafeGetTensorImpl()];
  if (slot == nullptr) {
    auto state = std::make_unique<State>();
    state->step(0).exp_avg(at::zeros_like(parameter)).exp_avg_sq(at::zeros_like(parameter));
    slot = std::move(state);
  }
  return static_cast<State&>(*slot);
}

/// 1 - beta^step. It soon rounds to 1, and from there pow() is slow.
double bias_correction(double beta, int64_t step) {
  return (1 - beta) * static_cast<double>(step) > 40 ? 1 : 1 - std::pow(beta, step);
}

template <class Options>
simd::AdamStep coefficients(const Options& options, int64_t step) {
  constexpr bool kDecoupled = std::is_same_v<Options, optim::AdamWOptions>;
  const auto [beta1, beta2] = options.betas();
  return {.beta1 = beta1,
          .beta2 = beta2,
          .epsilon = options.eps(),
          .step_size = options.lr() / bias_correction(beta1, step),
          .variance_scale = 1 / std::sqrt(bias_correction(beta2, step)),
          .weight_decay = kDecoupled ? 0 : options.weight_decay(),
          .shrink = kDecoupled ? 1 - (options.lr() * options.weight_decay()) : 1};
}

struct HostAdamTask {
  simd::Type type;
  simd::AdamStep step;
  simd::AdamArrays arrays;
};

template <class Options, class State>
void update(optim::Optimizer& optimizer, std::span<const Tensor> gradients) {
  constexpr int64_t kElementsPerThread = 12288;
  const auto run = [](const HostAdamTask& task, int64_t begin, int64_t end) {
    simd::adam(task.type, task.step, task.arrays, begin, end);
  };
  ElementShares<HostAdamTask, decltype(run)> on_host(kElementsPerThread, run);
  DeviceAdam on_device;
  auto next = gradients.begin();
  for (const optim::OptimizerParamGroup& group : optimizer.param_groups()) {
    simd::AdamStep step{};
    int64_t step_number = 0;
    for (const Tensor& parameter : group.params()) {
      if (!parameter.requires_grad()) continue;
      const Tensor& gradient = *next++;
      if (!gradient.defined()) continue;
      auto& state = state_of<State>(optimizer, parameter);
      if (++state.step() != step_number) {
        step_number = state.step();
        step = coefficients(static_cast<const Options&>(group.options()), step_number);
      }
      const simd::AdamArrays arrays{first_element(parameter), first_element(state.exp_avg()),
                                    first_element(state.exp_avg_sq()), first_element(gradient)};
      parameter.is_cpu() ? on_host.add({replay::real_type(parameter.scalar_type()), step, arrays}, parameter.numel())
                         : on_device.add(parameter, step, arrays);
      parameter.unsafeGetTensorImpl()->bump_version();
    }
  }
  on_device.finish();
  on_host.finish();
}

}  // namespace

bool can_fuse_adam(optim::Optimizer& optimizer) {
  if (typeid(optimizer) == typeid(optim::Adam)) return covers<optim::AdamOptions, optim::AdamParamState>(optimizer);
  return typeid(optimizer) == typeid(optim::AdamW) && covers<optim::AdamWOptions, optim::AdamWParamState>(optimizer);
}

void fused_adam_step(optim::Optimizer& optimizer, std::span<const Tensor> gradients) {
  if (typeid(optimizer) == typeid(optim::Adam))
    return update<optim::AdamOptions, optim::AdamParamState>(optimizer, gradients);
  update<optim::AdamWOptions, optim::AdamWParamState>(optimizer, gradients);
}

}  // namespace credence
