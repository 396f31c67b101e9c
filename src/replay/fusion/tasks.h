#pragma once

#include "replay/fusion/kernel_plan.h"

namespace credence::replay {

/// Moves each node of the graph either to `inlined` or to a task, in the graph's order.
std::vector<Task> form_tasks(Graph& graph, std::unordered_map<int, Node>& inlined);

}  // namespace credence::replay
