#pragma once

#include "replay/graph/graph.h"

// Each pass keeps what a graph computes, up to rounding. optimize() runs them in the order in which they stand here.
namespace credence::replay {

/// Makes constants of the caller's tensors, except `varying` and those that the graph writes. optimize() does not.
void freeze_externals(Graph& graph, std::span<const Tensor> varying);

/// Lets go of the memory of the buffers that no node uses, such as the steps towards a folded constant.
void release_unused(Graph& graph);

/// Puts each tensor of `to`, which covers its storage, where the one of `from` was read or written.
void rebind(Graph& graph, std::span<const Tensor> from, std::span<const Tensor> to);

/// Removes copies, identities, repeated work and work repeated along a broadcast dimension.
void simplify(Graph& graph);

/// Regroups products so that small factors meet first, and moves factors out of sums that they do not vary in.
void regroup_products(Graph& graph);

/// Chooses the dimension that each node vectorises along, and lays out its result and inputs to suit.
void choose_layouts(Graph& graph);

/// Marks the matrix products that have a triangular factor, or of which only a triangle is used.
void find_triangles(Graph& graph);

/// Runs once, now, the nodes that depend only on constants.
void fold_constants(Graph& graph);

/// Merges a map into the map or fold that reads it, where there is one kernel for both.
void fuse_maps(Graph& graph);

/// Lets nodes write straight into the caller's results.
void write_results_directly(Graph& graph);

void optimize(Graph& graph);

}  // namespace credence::replay
