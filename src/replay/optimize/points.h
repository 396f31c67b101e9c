#pragma once

#include "replay/graph/graph.h"

// Turns the graph of one point into that of many, before layouts are chosen. A point is read from the caller's tensors
// `slots`, each of which covers its storage. The graph must neither draw nor write to the caller's tensors.
namespace credence::replay {

/// The elements of the largest buffer that each point needs for itself. Nothing if points cannot go together, because
/// a library call or an index depends on them.
std::optional<int64_t> largest_per_point(const Graph& graph, std::span<const Tensor> slots);

/// Replaces the guards that depend on the point by one more result: the float64 scalar `held` is 1 if all of them hold,
/// and otherwise 0. So one point's failure does not stop the others.
void report_guards(Graph& graph, std::span<const Tensor> slots, const Tensor& held);

/// Gives a dimension of `count` points to each node that depends on the slots. Each tensor of `many` is [count, ...],
/// and takes the place of that of `one`, which lists the slots and every result.
void add_point_dimension(Graph& graph, std::span<const Tensor> one, std::span<const Tensor> many, int64_t count);

}  // namespace credence::replay
