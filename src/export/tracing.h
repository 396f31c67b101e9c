#pragma once

#include <credence/core/tensor_group.h>
#include <torch/csrc/jit/ir/ir.h>

#include <stdexcept>

namespace credence::script {

using Graph = std::shared_ptr<torch::jit::Graph>;
using Body = std::function<TensorGroup(const TensorGroup&)>;

/// The model runs, but no file could stand for it. The catcher finds out which layer is to blame.
class Unexportable : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// A graph from tensors like `inputs` to the tuple that `body` gives. The `weights` that it reads become constants.
Graph trace(const Body& body, const TensorGroup& inputs, const std::vector<Tensor>& weights);

/// Computes all that depends on neither the inputs nor a random draw, and drops what no result needs.
void precompute(Graph& graph);

/// Whether it draws fresh noise.
bool draws_noise(const Graph& graph);

/// The graph's results with every draw taken as one half, and then the tensors that its samplers were given.
TensorGroup run_without_noise(const Graph& graph, torch::jit::Stack arguments);

/// Running a trace at a size that it has frozen can corrupt memory, so two traces are compared first.
void refuse_frozen_rows(const Graph& graph, const Graph& at_other_size);

/// Credence's own operations are not there where the file is loaded.
void refuse_own_operations(const Graph& graph, std::string_view method);

}  // namespace credence::script
