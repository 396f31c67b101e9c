#include <credence/parameters/part.h>
#include <credence/replay/primitives.h>

#include <algorithm>
#include <map>

#include "parameters/seed_source.h"

namespace credence {
namespace {

struct Cloning {
  std::optional<torch::Device> device;
  std::map<std::shared_ptr<torch::nn::Module>, std::shared_ptr<torch::nn::Module>> clones;
};

thread_local std::unique_ptr<Cloning> cloning;
thread_local Generator seed_source;

}  // namespace

bool Part::is_built() const { return std::ranges::all_of(constrained_, &Parameter::is_initialized); }

bool Part::has_pure_parameters() const {
  return std::ranges::all_of(constrained_, [](const Parameter& parameter) {
    const auto& prior = parameter.prior();
    return parameter.transform().is_pure() && (!prior || prior->is_pure());
  });
}

Parameter Part::declare(const std::string& name, const Bijector& transform) {
  Parameter parameter(name, transform);
  module().register_parameter(name, parameter.raw());
  const auto original = std::ranges::find(constrained_, name, &Parameter::name);
  if (original == constrained_.end()) {
    constrained_.push_back(parameter);
  } else {  // this is a clone
    *original = parameter.prior(original->prior());
  }
  return parameter;
}

uint64_t Part::new_seed() { return replay::draw_seed(seed_source); }

SeedSource::SeedSource(const at::Generator& generator) : previous_(std::exchange(seed_source, generator)) {}

SeedSource::~SeedSource() { seed_source = previous_; }

std::shared_ptr<torch::nn::Module> Part::clone_if_cloning(const std::shared_ptr<torch::nn::Module>& module) {
  return cloning ? CloneScope::clone(module) : module;
}

CloneScope::CloneScope(const std::optional<torch::Device>& device) : is_outermost_(!cloning) {
  if (is_outermost_) cloning = std::make_unique<Cloning>(Cloning{device, {}});
}

CloneScope::~CloneScope() {
  if (is_outermost_) cloning.reset();
}

std::shared_ptr<torch::nn::Module> CloneScope::clone(const std::shared_ptr<torch::nn::Module>& module) {
  auto& copy = cloning->clones[module];
  if (copy == nullptr) {
    copy = module->clone(cloning->device);
    copy_flags(*module, *copy);
  }
  return copy;
}

void CloneScope::copy_flags(const torch::nn::Module& from, torch::nn::Module& to) {
  const auto copies = to.named_parameters();
  for (const auto& original : from.named_parameters()) {
    if (const Tensor* copy = copies.find(original.key())) copy->set_requires_grad(original.value().requires_grad());
  }
}

}  // namespace credence
