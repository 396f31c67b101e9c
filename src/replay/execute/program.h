#pragma once

#include <unordered_set>

#include "replay/execute/call.h"
#include "replay/execute/memory_plan.h"

namespace credence::replay {

/// An optimised graph, bound to memory and kernels.
class Program {
 public:
  Program(const Graph& graph, const std::vector<Stage>& stages);

  /// False if it stopped part way, because a guard tripped or ATen refused a call.
  [[nodiscard]] bool run() const;

  [[nodiscard]] bool writes_externals() const { return writes_externals_; }
  /// Whether move() can be used on the buffer that starts at this address.
  [[nodiscard]] bool can_move(const void* start) const { return !writes_externals_ && !fixed_.contains(start); }
  /// From now on, `to` is read or written in place of `from`, which has the same size.
  void move(const Tensor& from, const Tensor& to);

  [[nodiscard]] int64_t bytes() const { return memory_.front().numel(); }

 private:
  /// One thread's share of a stage: whole tiles, then perhaps the short one at the end.
  struct Share {
    int64_t first_tile;
    int64_t end_tile;
    std::vector<Call> whole;
    std::vector<Call> rest;

    [[nodiscard]] bool run() const;
  };
  struct BoundStage {
    std::vector<Share> shares;
    std::vector<Call> merges;  // of the threads' folds into the first thread's
  };

  static BoundStage bind(const Graph& graph, const MemoryPlan& plan, const Stage& stage);

  std::vector<BoundStage> stages_;
  std::unordered_set<const void*> fixed_;  // buffers whose addresses are inside host functions
  bool writes_externals_ = false;          // which might then overlap what is moved
  std::vector<Tensor> memory_;             // the arena, then all else that the calls point into
};

}  // namespace credence::replay
