#include "model/series.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>

#include <algorithm>
#include <utility>

namespace credence {
namespace {

thread_local Recall* current_recall = nullptr;

}  // namespace

void SeriesLayer::declare_past_inputs() { past_inputs_ = module().register_buffer("past_inputs", at::empty({0})); }

const SeriesLayer* series_layer(const torch::nn::Module& model) {
  if (const auto* own = model.as<SeriesLayer>()) return own;
  for (const auto& child : model.children()) {
    if (const SeriesLayer* found = series_layer(*child)) return found;
  }
  return nullptr;
}

void keep_series_inputs(const torch::nn::Module& model, const std::vector<Distribution>& heads, const TensorGroup& x) {
  const SeriesLayer* layer = series_layer(model);
  if (layer == nullptr) return;
  for (const NamedModule& named : distinct_modules(model)) {
    const auto* each = named.module->as<SeriesLayer>();
    if (each == nullptr) continue;
    require(each == layer, "build: {} is the model's second time series layer; give one layer a column for each series",
            label(named));
    require(std::ranges::any_of(heads, [&](const auto& head) { return head.annotation().maker == named.module; }),
            "build: {} is followed by another layer; a time series layer must come last", label(named));
  }
  require(x.size() == 1, "build: x has {} tensors; a model of a time series takes one", x.size());
  layer->keep_past_inputs(x.front());
}

Recall::Recall() : previous_(std::exchange(current_recall, this)) {}

Recall::Recall(const SeriesLayer* layer, const TensorGroup& like, c10::function_ref<void(const TensorGroup&)> trip)
    : Recall() {
  if (previous_ != nullptr && previous_->is_listening_) {
    current_recall = previous_;
  } else if (layer != nullptr && layer->past_inputs().numel() > 0) {
    heard_ = overhear([&] { trip(layer->past_inputs().to(like.front().options())); });
  }
}

Recall::~Recall() { current_recall = previous_; }

Tensor Recall::overhear(c10::function_ref<void()> trip) {
  Recall listener;
  listener.is_listening_ = true;
  trip();
  return listener.heard_;
}

bool Recall::takes(const Tensor& input) {
  if (current_recall == nullptr || !current_recall->is_listening_) return false;
  current_recall->heard_ = input;
  return true;
}

Tensor Recall::past() { return current_recall != nullptr ? current_recall->heard_ : Tensor(); }

}  // namespace credence
