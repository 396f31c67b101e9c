#include "training/updater.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/parameters/modules.h>
#include <credence/parameters/part.h>
#include <torch/optim.h>

#include <algorithm>
#include <unordered_set>

#include "training/fused_adam.h"

namespace credence {

namespace {

/// Adagrad makes its state in its constructor, when a model that is not built has only empty parameters.
void renew_adagrad_state(torch::optim::Adagrad& optimizer) {
  for (const auto& group : optimizer.param_groups()) {
    const double start = static_cast<const torch::optim::AdagradOptions&>(group.options()).initial_accumulator_value();
    for (const Tensor& parameter : group.params()) {
      auto& slot = optimizer.state()[parameter.unsafeGetTensorImpl()];
      const auto* state = static_cast<const torch::optim::AdagradParamState*>(slot.get());
      if (state != nullptr && state->sum().sizes() == parameter.sizes() && state->sum().dtype() == parameter.dtype())
        continue;
      auto fresh = std::make_unique<torch::optim::AdagradParamState>();
      fresh->step(0).sum(at::full_like(parameter, start));
      slot = std::move(fresh);
    }
  }
}

}  // namespace

Updater::~Updater() {
  for (const Tensor& parameter : parameters_) parameter.mutable_grad().reset();
}

bool Updater::refresh() {
  size_t count = 0;
  bool is_same = true;
  for (const auto& group : optimizer_.param_groups()) {
    for (const Tensor& parameter : group.params()) {
      is_same = is_same && count < parameters_.size() && parameters_[count].is_same(parameter);
      ++count;
    }
  }
  is_same = is_same && count == parameters_.size();
  if (!is_same) {
    // LibTorch lists a shared layer's parameters once for each use, and would update them as often.
    std::unordered_set<const void*> seen;
    parameters_.clear();
    for (auto& group : optimizer_.param_groups()) {
      std::erase_if(group.params(),
                    [&](const Tensor& parameter) { return !seen.insert(parameter.unsafeGetTensorImpl()).second; });
      std::ranges::copy(group.params(), std::back_inserter(parameters_));
    }
  }
  if (auto* adagrad = dynamic_cast<torch::optim::Adagrad*>(&optimizer_)) renew_adagrad_state(*adagrad);
  is_fused_ = may_fuse_ && can_fuse_adam(optimizer_);
  return !is_same;
}

bool Updater::may_search() const {
  namespace optim = torch::optim;
  const std::type_info& type = typeid(optimizer_);
  return type != typeid(optim::Adam) && type != typeid(optim::AdamW) && type != typeid(optim::SGD) &&
         type != typeid(optim::RMSprop) && type != typeid(optim::Adagrad);
}

replay::Checkpoint Updater::state_to_restore(torch::nn::Module& model, const at::Generator& generator) const {
  replay::Checkpoint state;
  for (const NamedModule& named : distinct_modules(model)) {
    if (const auto* part = named.module->as<Part>(); part != nullptr && part->is_pure()) continue;
    for (const Tensor& buffer : named.module->buffers(/*recurse=*/false)) {
      if (buffer.is_contiguous()) state.track(buffer);
    }
  }
  if (!may_search()) return state;
  state.track(generator);
  state.track(at::globalContext().defaultGenerator(generator.device()));
  state.track(replay::resolve({}));
  return state;
}

void Updater::step(const std::vector<Tensor>& trainable, const Evaluation& first,
                   const std::function<Evaluation()>& again) {
  // Adam moves each element by a bounded multiple of the learning rate, so it needs no way back.
  if (is_fused_) return fused_adam_step(optimizer_, first.gradients);

  const auto hand_over = [&](const Evaluation& evaluation) {
    for (const Tensor& parameter : parameters_) parameter.mutable_grad().reset();
    for (size_t i = 0; i < trainable.size(); ++i) {
      if (evaluation.gradients[i].defined()) trainable[i].mutable_grad() = evaluation.gradients[i].clone();
    }
    return evaluation.loss.clone();
  };
  std::vector<Tensor> before;
  before.reserve(trainable.size());
  for (const Tensor& parameter : trainable) before.push_back(parameter.detach().clone());
  const Tensor first_loss = hand_over(first);
  try {
    optimizer_.step(
        [&, is_first = true]() mutable { return std::exchange(is_first, false) ? first_loss : hand_over(again()); });
    if (!are_finite(trainable)) {
      throw NumericalError("the optimizer made a parameter that is not finite");
    }
  } catch (const NumericalError&) {
    for (size_t i = 0; i < trainable.size(); ++i) trainable[i].detach().copy_(before[i]);
    throw;
  }
}

}  // namespace credence
