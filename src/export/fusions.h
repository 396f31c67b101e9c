#pragma once

#include "export/tracing.h"

// These passes put quicker operations in the place of others.
namespace credence::script {

/// Sums over a short last dimension become products with ones, since ATen's sum is slow on short rows. The trace at
/// another size shows which dimensions are fixed, so no pass may have changed either.
void multiply_short_sums(const Graph& graph, const Graph& at_other_size);

/// Joins products to the sums that take them, and calls directly what ATen would reach in several steps.
void fuse_operations(const Graph& graph);

/// Lets operations work in place. It comes last, since other passes leave a graph with writes alone.
void reuse_memory(const Graph& graph);

}  // namespace credence::script
