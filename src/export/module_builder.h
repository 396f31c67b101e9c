#pragma once

#include <torch/csrc/jit/api/module.h>

#include "export/tracing.h"

namespace credence::script {

/// Puts graphs together as a TorchScript module that follows to() and map_location. Those move only buffers, so every
/// tensor becomes one, and the dtypes and devices that a trace has written down are read from one.
class ModuleBuilder {
 public:
  /// The model's dtype and device.
  explicit ModuleBuilder(const at::TensorOptions& options);

  /// Takes the graph over.
  void add_method(const std::string& name, const Graph& graph);
  [[nodiscard]] torch::jit::Module& module() { return module_; }

 private:
  void follow_module(torch::jit::Node* node, torch::jit::Value* like) const;
  /// Nodes that give this tensor, or list or tuple with tensors, from the buffers.
  torch::jit::Value* read(torch::jit::Graph& graph, const c10::IValue& value);
  /// The name of the buffer with these values. The methods share it.
  std::string buffer_for(const Tensor& tensor);

  Tensor like_;
  torch::jit::Module module_{"__torch__.credence.Model"};
  std::vector<Tensor> buffers_;
};

}  // namespace credence::script
