#pragma once

#include "replay/graph/graph.h"

namespace credence::replay {

/// Which way a node runs. Either dimension is -1 if there is none.
struct Direction {
  int inner = -1;       // the dimension that it vectorises along
  int contiguous = -1;  // the one along which its result has a stride of 1
};

/// Whether the node's kernel has vectors, and leaves the layout of its result open.
inline bool has_direction(const Node& node) {
  return node.kind == Kind::kMap || node.kind == Kind::kFold || node.kind == Kind::kRunningSum ||
         node.kind == Kind::kSolve;
}

/// A direction for each node, such that kernels run well and few operands need transposing. The nodes must be squeezed.
std::vector<Direction> choose_directions(const Graph& graph);

}  // namespace credence::replay
