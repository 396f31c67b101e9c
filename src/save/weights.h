#pragma once

#include <torch/nn/module.h>

#include "save/safetensors.h"

namespace credence::saving {

/// Adds each distinct parameter and buffer under its first path, without copying it, and the metadata
/// "credence.weights": ties, frozen flags, modes and row counts.
void add_weights(const torch::nn::Module& model, Archive& archive);

/// Gives the model what add_weights() wrote, or refuses, naming the mismatches, and changes nothing. The tensors keep
/// their identity and device, so optimizers still hold them, and take the file's dtype. Empty ones take its shape too.
void restore_weights(torch::nn::Module& model, const Archive& archive);

/// The file of a model: its weights and its architecture. `load` reads any archive that was made from one.
Archive archive_of(const torch::nn::Module& model);

/// Refuses with the first few of these differences between a file and a model, if there are any.
void refuse_mismatches(const std::vector<std::string>& mismatches);

/// `name` within the module at `path`.
inline std::string below(const std::string& path, const std::string& name) {
  return path.empty() ? name : path + "." + name;
}

}  // namespace credence::saving
