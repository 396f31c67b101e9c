#pragma once

#include "replay/graph/graph.h"

namespace credence::replay {

/// One dimension of an iteration space, with each operand's stride along it.
struct Axis {
  int64_t size = 1;
  std::array<int64_t, simd::kMaxOperands> strides{};
  int dim = -1;  // of the node; -1 once merged with another
};

/// A node's iteration space, shared out between a kernel and loops round it.
struct LoopNest {
  simd::Kernel kernel = nullptr;
  simd::Loop loop;
  std::vector<Axis> outer;
  std::array<int64_t, simd::kMaxOperands> offsets{};
};

/// For a node whose layout has been chosen.
LoopNest plan_loops(const Graph& graph, const Node& node);

}  // namespace credence::replay
