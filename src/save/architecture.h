#pragma once

#include <torch/nn/module.h>

#include "save/safetensors.h"

namespace credence::saving {

/// Adds the metadata "credence.architecture": each module's type, options and priors, by its path. Tensors among those
/// go under "constants/". A module that cannot be described has the reason in their place.
void add_architecture(const torch::nn::Module& model, Archive& archive);

/// Refuses if the model and the file differ in a module's type, or in an option that gives its tensors their meaning.
void check_architecture(const torch::nn::Module& model, const Archive& archive);

/// A line for each option and prior, but for tensors of starting values, which may be random.
std::string settings_of(const torch::nn::Module& model);

/// The model that the file describes, before it gets its weights.
std::shared_ptr<torch::nn::Module> rebuild_architecture(const Archive& archive);

inline constexpr const char* kArchitectureKey = "credence.architecture";

}  // namespace credence::saving
