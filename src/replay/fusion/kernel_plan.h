#pragma once

#include <unordered_map>

#include "replay/graph/graph.h"

// A kernel takes microseconds to start, so a graph is run in as few as its longest chain of sums allows.
namespace credence::replay {

/// A node whose results go to memory, with the elementwise work that it does for itself on the way.
struct Task {
  Node node;
  std::vector<View> loads{};  // what it reads from memory, along its own dimensions
  Dims order{};               // its free dimensions; neighbouring threads differ in the first
  int64_t lanes = 1;          // of a fold: the threads that share one result
  int64_t parts = 1;          // and the blocks, each of which leaves its own copy of the results for a later task
  bool is_for_aten = false;   // a library call, or a large matrix product

  /// The number of positions along the dimensions that it folds over, or along the others.
  [[nodiscard]] int64_t extent(bool folded) const;
};

struct KernelPlan {
  std::unordered_map<int, Node> inlined;  // by buffer: the values that each reader computes, and that have no memory
  /// In order. Each is one task for ATen, or else a kernel, whose tasks do not depend on each other.
  std::vector<std::vector<Task>> launches;
};

/// Takes the nodes of a simplified graph, and adds buffers for partial sums.
KernelPlan plan_kernels(Graph& graph);

}  // namespace credence::replay
