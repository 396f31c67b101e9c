#pragma once

#include "replay/graph/graph.h"

namespace credence::replay {

/// Whether the node is a matrix product so large that BLAS gains more than its own launch costs.
bool is_blas_product(const Node& node);

/// Runs such a node, on tensors that are its operands.
void multiply_by_blas(const Node& node, std::span<const Tensor> operands);

}  // namespace credence::replay
