#pragma once

#include "replay/graph/graph.h"

namespace credence::replay {

/// A run of nodes. If `extent` is not zero they share a dimension of that size, and all of them run on one tile of it
/// before any runs on the next. What passes between them then stays in the cache, and tiles can go to several threads.
struct Stage {
  struct Member {
    const Node* node;
    int dim = -1;  // the node's dimension that is tiled
  };

  std::vector<Member> members;
  int64_t extent = 0;
  int64_t tile = 0;
  int64_t threads = 1;

  [[nodiscard]] int64_t tiles() const { return extent == 0 ? 1 : (extent + tile - 1) / tile; }
};

/// Orders the graph's nodes into stages. The stages point into the graph.
std::vector<Stage> schedule(const Graph& graph, int64_t threads);

}  // namespace credence::replay
