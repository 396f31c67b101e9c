#include "replay/execute/program.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <unordered_set>

namespace credence::replay {
namespace {

/// A member of a stage, on one thread, for tiles of `length`.
Call bind_member(const Graph& graph, const MemoryPlan& plan, const Stage& stage, const Stage::Member& member,
                 int64_t thread, int64_t length) {
  const int dim = member.dim;
  const bool folded = dim >= 0 && member.node->reduces(dim);
  Node node = *member.node;
  std::vector<char*> addresses;
  std::vector<int64_t> advances;
  for (View& view : node.operands) {
    const MemoryPlan::Placement placement = plan.place(view, thread, folded && addresses.empty());
    view = placement.view;
    addresses.push_back(placement.address);
    if (dim < 0) continue;
    view.sizes[dim] = length;
    advances.push_back(placement.moves ? stage.tile * view.strides[dim] * graph.of(view).width() : 0);
  }
  Call call(graph, node, addresses);
  for (size_t i = 0; i < advances.size(); ++i) call.set_advance(i, advances[i]);
  if (folded) call.fold_over_tiles();
  return call;
}

Call bind_merge(const Graph& graph, const MemoryPlan& plan, const Node& fold, int64_t thread) {
  constexpr std::array kMerges = {simd::Map::kAdd, simd::Map::kMax, simd::Map::kMin, simd::Map::kAdd};  // by simd::Fold
  const View flat{fold.result().buffer, 0, {graph.of(fold.result()).numel}, {1}};
  char* const total = plan.place(flat, 0, true).address;
  const std::array addresses = {total, total, plan.place(flat, thread, true).address};
  return {graph,
          {.kind = Kind::kMap, .operands = {flat, flat, flat}, .map = kMerges[static_cast<size_t>(fold.fold)]},
          addresses};
}

bool run_all(const std::vector<Call>& calls, int64_t tile, bool resume) {
  for (const Call& call : calls) {
    if (!call.run(tile, resume)) return false;
  }
  return true;
}

}  // namespace

Program::Program(const Graph& graph, const std::vector<Stage>& stages) {
  const MemoryPlan plan(graph, stages);
  for (const Stage& stage : stages) stages_.push_back(bind(graph, plan, stage));

  memory_.push_back(plan.arena());
  std::unordered_set<int> kept;
  for (const Node& node : graph.nodes) {
    for (const View& view : node.outputs())
      writes_externals_ = writes_externals_ || graph.of(view).role == Role::kExternal;
    for (const View& view : node.operands) {
      const Tensor& memory = graph.of(view).memory;
      if (!memory.defined()) continue;
      if (kept.insert(view.buffer).second) memory_.push_back(memory);
      if (node.is_opaque() || node.kind == Kind::kGuard) fixed_.insert(memory.const_data_ptr());
    }
  }
}

void Program::move(const Tensor& from, const Tensor& to) {
  const auto move_in = [start = static_cast<const char*>(from.const_data_ptr()), bytes = from.nbytes(),
                        target = static_cast<char*>(to.data_ptr())](std::vector<Call>& calls) {
    for (Call& call : calls) call.move(start, bytes, target);
  };
  for (BoundStage& stage : stages_) {
    for (Share& share : stage.shares) move_in(share.whole), move_in(share.rest);
    move_in(stage.merges);
  }
}

Program::BoundStage Program::bind(const Graph& graph, const MemoryPlan& plan, const Stage& stage) {
  const int64_t tiles = stage.tiles();
  const int64_t rest = stage.extent == 0 ? 0 : stage.extent % stage.tile;
  BoundStage bound;
  for (int64_t thread = 0; thread < stage.threads; ++thread) {
    const bool has_rest = rest != 0 && thread == stage.threads - 1;
    Share share{thread * tiles / stage.threads, ((thread + 1) * tiles / stage.threads) - (has_rest ? 1 : 0), {}, {}};
    for (const Stage::Member& member : stage.members) {
      share.whole.push_back(bind_member(graph, plan, stage, member, thread, stage.tile));
      if (has_rest) share.rest.push_back(bind_member(graph, plan, stage, member, thread, rest));
      if (thread > 0 && member.node->reduces(member.dim))
        bound.merges.push_back(bind_merge(graph, plan, *member.node, thread));
    }
    bound.shares.push_back(std::move(share));
  }
  return bound;
}

bool Program::Share::run() const {
  for (int64_t tile = first_tile; tile < end_tile; ++tile) {
    if (!run_all(whole, tile, tile > first_tile)) return false;
  }
  return run_all(rest, end_tile, end_tile > first_tile);
}

bool Program::run() const {
  for (const BoundStage& stage : stages_) {
    if (stage.shares.size() == 1) {
      if (!stage.shares.front().run()) return false;
      continue;
    }
    // Tiled stages hold nothing that can stop. The shares are fixed, so results do not depend on who runs them.
    at::parallel_for(0, std::ssize(stage.shares), 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) std::ignore = stage.shares[i].run();
    });
    run_all(stage.merges, 0, false);
  }
  return true;
}

}  // namespace credence::replay
