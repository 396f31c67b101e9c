#pragma once

#include <credence/export/torchscript.h>
#include <torch/csrc/jit/api/module.h>

namespace credence::script {

/// The checked module for a model in evaluation mode and a few rows that are ready for it. It shares the model's
/// tensors. Throws Unexportable.
torch::jit::Module to_module(const Model& model, const TensorGroup& x, const ExportOptions& options);

}  // namespace credence::script
