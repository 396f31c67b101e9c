#pragma once

#include <unordered_map>

#include "replay/execute/schedule.h"

namespace credence::replay {

/// Gives memory to a graph's values and variables. Buffers that are never alive together share it, and a value that
/// does not leave its tiled stage gets room for one tile on each thread.
class MemoryPlan {
 public:
  MemoryPlan(const Graph& graph, const std::vector<Stage>& stages);

  /// The one allocation behind every address given here.
  [[nodiscard]] const Tensor& arena() const { return arena_; }

  struct Placement {
    char* address;  // of the buffer
    View view;
    bool moves;  // whether each tile has its own part of the buffer
  };
  /// Where a thread of the stage that uses `view` finds it. `folded` marks the result of a fold over tiles, which
  /// threads other than the first keep apart until they are merged.
  [[nodiscard]] Placement place(const View& view, int64_t thread, bool folded) const;

 private:
  struct Local {
    View whole;  // as produced
    View tile;   // the same sizes, with the strides of one tile
  };

  /// A map overwrites an input that nothing else will read, which keeps its data in the cache.
  void overwrite_input(const Node& node, const std::unordered_map<int, const Node*>& last_node);
  /// The buffer whose memory this one uses.
  [[nodiscard]] int owner(int buffer) const;

  const Graph& graph_;
  std::unordered_map<int, Local> locals_;
  std::unordered_map<int, int> owners_;
  std::unordered_map<int, int64_t> shared_offsets_;
  std::unordered_map<int, int64_t> thread_offsets_;
  int64_t shared_bytes_ = 0;
  int64_t thread_bytes_ = 0;
  Tensor arena_;
};

}  // namespace credence::replay
