#include "replay/checkpoint.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "replay/record/interception.h"

namespace credence::replay {
namespace {

void copy_contents(const Tensor& to, const Tensor& from) {
  if (to.is_cpu() && from.is_cpu()) {
    std::memcpy(to.data_ptr(), from.const_data_ptr(), std::min(to.nbytes(), from.nbytes()));
  } else {
    const Unrecorded unrecorded;
    to.copy_(from);
  }
}

}  // namespace

void Checkpoint::SavedGenerator::save() {
  if (!live.device().is_cpu()) {
    const std::scoped_lock lock(live.mutex());
    device_state = live.get_state();
    return;
  }
  auto* state = live.get<at::CPUGeneratorImpl>();
  const std::scoped_lock lock(state->mutex_);
  engine = state->engine();
  spare_float = state->next_float_normal_sample();
  spare_double = state->next_double_normal_sample();
}

void Checkpoint::SavedGenerator::restore() const {
  at::Generator handle = live;
  const std::scoped_lock lock(handle.mutex());
  if (device_state.defined()) return handle.set_state(device_state);
  auto* state = handle.get<at::CPUGeneratorImpl>();
  state->set_engine(engine);
  state->set_next_float_normal_sample(spare_float);
  state->set_next_double_normal_sample(spare_double);
}

void Checkpoint::track(const Tensor& tensor) {
  if (std::ranges::any_of(tensors_, [&](const SavedTensor& saved) { return saved.live.is_same(tensor); })) return;
  const Unrecorded unrecorded;
  tensors_.push_back({tensor, tensor.clone()});
}

void Checkpoint::track(const at::Generator& generator) {
  if (std::ranges::any_of(generators_, [&](const SavedGenerator& saved) { return saved.live == generator; })) return;
  generators_.push_back({generator});
  generators_.back().save();
}

void Checkpoint::save() {
  for (const auto& [live, copy] : tensors_) copy_contents(copy, live);
  for (SavedGenerator& generator : generators_) generator.save();
}

void Checkpoint::restore() const {
  for (const auto& [live, copy] : tensors_) copy_contents(live, copy);
  for (const SavedGenerator& saved : generators_) saved.restore();
}

Checkpoint Checkpoint::now() const {
  Checkpoint other;
  for (const SavedTensor& saved : tensors_) other.track(saved.live);
  for (const SavedGenerator& saved : generators_) other.track(saved.live);
  return other;
}

std::vector<at::Generator> Checkpoint::generators() const {
  std::vector<at::Generator> live;
  live.reserve(generators_.size());
  for (const SavedGenerator& saved : generators_) live.push_back(saved.live);
  return live;
}

std::vector<Tensor> Checkpoint::tensors() const {
  std::vector<Tensor> copies;
  copies.reserve(tensors_.size());
  for (const SavedTensor& saved : tensors_) copies.push_back(saved.copy);
  return copies;
}

at::Generator resolve(const Generator& generator, at::Device device) {
  return generator && generator->defined() ? *generator : at::globalContext().defaultGenerator(device);
}

}  // namespace credence::replay
