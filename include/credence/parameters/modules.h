#pragma once

#include <credence/core/tensor.h>
#include <torch/nn/module.h>

// Helpers for any tree of modules.
namespace credence {

struct NamedModule {
  std::string path;  ///< as in named_modules(); empty for the root
  const torch::nn::Module* module;
};

/// The root and all below it, parents first. A shared module comes once.
std::vector<NamedModule> distinct_modules(const torch::nn::Module& root);

/// Like named_parameters(), but a shared tensor comes once.
torch::OrderedDict<std::string, Tensor> distinct_parameters(const torch::nn::Module& root);

/// The class's name without namespaces or "Impl", such as "GP".
std::string type_name(const torch::nn::Module& module);

/// The type and the place, such as "GP[1]". Errors, loss terms and histories name layers this way.
std::string label(const NamedModule& named);

/// Moves every tensor to `device`, and converts the floating ones to `dtype`.
void move_tensors(const torch::nn::Module& module, std::optional<torch::Device> device,
                  std::optional<torch::Dtype> dtype, bool non_blocking);

void set_trainable(const torch::nn::Module& module, bool trainable);

/// Stops training of every parameter in a module, given by its holder or pointer.
template <class Holder>
void freeze(const Holder& module) {
  set_trainable(dynamic_cast<const torch::nn::Module&>(*module), false);
}

template <class Holder>
void unfreeze(const Holder& module) {
  set_trainable(dynamic_cast<const torch::nn::Module&>(*module), true);
}

}  // namespace credence
