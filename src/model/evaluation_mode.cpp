#include "model/evaluation_mode.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace credence {
namespace {

using ModulePointer = std::shared_ptr<torch::nn::Module>;

/// A model that was put in evaluation mode, and the modes that its modules had, parents first.
struct Switched {
  int holders = 0;
  std::vector<std::pair<ModulePointer, bool>> modes;

  [[nodiscard]] std::optional<bool> mode_of(const ModulePointer& module) const {
    const auto found = std::ranges::find(modes, module, &std::pair<ModulePointer, bool>::first);
    return found == modes.end() ? std::nullopt : std::optional(found->second);
  }
};

std::mutex switched_mutex;
std::map<const torch::nn::Module*, Switched> switched_models;

bool original_mode(const ModulePointer& module) {
  for (const auto& [model, switched] : switched_models) {
    if (const auto mode = switched.mode_of(module)) return *mode;
  }
  return module->is_training();
}

bool is_held(const std::pair<ModulePointer, bool>& entry) {
  return std::ranges::any_of(switched_models, [&](const auto& other) {
    return other.second.holders > 0 && other.second.mode_of(entry.first);
  });
}

}  // namespace

EvaluationMode::EvaluationMode(const ModulePointer& model) : model_(model.get()) {
  const std::scoped_lock lock(switched_mutex);
  if (!switched_models.contains(model_)) {
    Switched switched;
    for (const ModulePointer& module : model->modules()) switched.modes.emplace_back(module, original_mode(module));
    switched_models.emplace(model_, std::move(switched));
  }
  if (++switched_models[model_].holders == 1) model->eval();
}

EvaluationMode::~EvaluationMode() {
  const std::scoped_lock lock(switched_mutex);
  --switched_models[model_].holders;
  // train() reaches all of a module's children, so a model waits until none of its modules is in use.
  for (auto entry = switched_models.begin(); entry != switched_models.end();) {
    if (std::ranges::any_of(entry->second.modes, is_held)) {
      ++entry;
      continue;
    }
    for (const auto& [module, was_training] : entry->second.modes) module->train(was_training);
    entry = switched_models.erase(entry);
  }
}

}  // namespace credence
