#include "replay/execute/schedule.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "replay/execute/tiling.h"

namespace credence::replay {
namespace {

using Nodes = std::vector<const Node*>;

/// For each buffer, the one that it is a copy, a cast or an extreme of, and so on back; or else itself. An index and
/// what its guards read have the same origin.
std::vector<int> find_origins(const Graph& graph) {
  std::vector<int> origins(graph.buffers.size());
  std::iota(origins.begin(), origins.end(), 0);
  for (const Node& node : graph.nodes) {
    const bool is_extreme =
        node.kind == Kind::kFold && (node.fold == simd::Fold::kMin || node.fold == simd::Fold::kMax);
    if ((node.kind == Kind::kCopy || is_extreme) && graph.of(node.result()).role == Role::kValue)
      origins[node.result().buffer] = origins[node.operands[1].buffer];
  }
  return origins;
}

/// Shares out nodes between a tiled stage, what must come before it, and what must wait for it.
class Partition {
 public:
  Nodes before;
  Stage stage;
  Nodes after;

  /// The first node starts the stage, tiled along `dim`.
  Partition(const Graph& graph, std::span<const int> origins, std::span<const Node* const> nodes, int dim)
      : graph_(graph), origins_(origins) {
    stage.extent = nodes.front()->sizes()[dim];
    place(*nodes.front(), Place::kInside, dim);
    for (const Node* node : nodes.subspan(1)) {
      const Place earliest = wants_longer_stage(*node) ? Place::kAfter : earliest_place(*node);
      const auto joined = earliest == Place::kAfter ? std::nullopt : joining_dim(*node, earliest);
      const Place otherwise = earliest == Place::kBefore ? Place::kBefore : Place::kAfter;
      place(*node, joined ? Place::kInside : otherwise, joined.value_or(-1));
    }
  }

 private:
  enum class Place : uint8_t { kBefore, kInside, kAfter };

  struct Usage {
    Place read = Place::kBefore;
    Place written = Place::kBefore;
    Place guarded = Place::kBefore;  // of an origin
    const View* tiled = nullptr;     // set if the stage writes this value tile by tile, along `axis`
    int axis = -1;
  };

  /// Its readers will be tiled along its longest dimension, and it should stay in the cache with them.
  [[nodiscard]] bool wants_longer_stage(const Node& node) const {
    const auto is_longer = [&](int64_t size) { return size > 4 * stage.extent; };
    return is_worth_tiling(graph_, node) &&
           std::ranges::any_of(std::span(node.sizes()).first(node.free_rank()), is_longer) &&
           std::ranges::all_of(node.inputs(), [&](const View& view) {
             const auto usage = usage_.find(view.buffer);
             return usage == usage_.end() || usage->second.written == Place::kBefore;
           });
  }

  Place& guarded(const View& view) { return usage_[origins_[view.buffer]].guarded; }

  Place earliest_place(const Node& node) {
    // Noise and library calls keep their order, and whatever could misbehave on bad values waits for their guards.
    Place earliest = node.is_opaque() ? last_opaque_ : Place::kBefore;
    if (node.kind == Kind::kLibrary) earliest = std::max(earliest, last_guard_);
    if (node.kind == Kind::kGather || node.kind == Kind::kScatterAdd) earliest = guarded(node.operands.back());
    for (const View& view : node.inputs()) earliest = std::max(earliest, usage_[view.buffer].written);
    for (const View& view : node.outputs()) {
      const Usage& usage = usage_[view.buffer];
      if (std::max(usage.read, usage.written) != Place::kBefore) return Place::kAfter;
    }
    return earliest;
  }

  /// The dimension along which the node can run in step with the stage.
  std::optional<int> joining_dim(const Node& node, Place earliest) {
    if (!can_tile(node)) return std::nullopt;
    std::optional<int> joined;
    if (earliest == Place::kBefore) {
      const auto free = std::span(node.sizes()).first(node.free_rank());
      if (!is_worth_tiling(graph_, node) || std::ranges::count(free, stage.extent) != 1) return std::nullopt;
      joined = static_cast<int>(std::ranges::find(free, stage.extent) - free.begin());
    }
    for (const View& view : node.inputs()) {
      const Usage& usage = usage_[view.buffer];
      if (usage.written == Place::kBefore) continue;
      const auto dim = usage.tiled == nullptr ? std::nullopt : follow_axis(view, *usage.tiled, usage.axis);
      if (!dim || *dim >= node.free_rank() || (joined && joined != dim)) return std::nullopt;
      joined = dim;
    }
    return joined && tiles_well(graph_, node, *joined) ? joined : std::nullopt;
  }

  void place(const Node& node, Place place, int dim) {
    if (place == Place::kInside) {
      stage.members.push_back({&node, dim});
    } else {
      (place == Place::kBefore ? before : after).push_back(&node);
    }
    if (node.is_opaque()) last_opaque_ = std::max(last_opaque_, place);
    if (node.kind == Kind::kGuard) {
      last_guard_ = std::max(last_guard_, place);
      guarded(node.operands.front()) = std::max(guarded(node.operands.front()), place);
    }
    for (const View& view : node.inputs()) usage_[view.buffer].read = std::max(usage_[view.buffer].read, place);
    for (const View& view : node.outputs()) {
      Usage& usage = usage_[view.buffer];
      usage.written = std::max(usage.written, place);
      if (place != Place::kInside || graph_.of(view).role != Role::kValue || !view.varies(dim)) continue;
      usage.tiled = &view;
      usage.axis = dim;
    }
  }

  const Graph& graph_;
  std::span<const int> origins_;
  std::unordered_map<int, Usage> usage_;
  Place last_opaque_ = Place::kBefore;
  Place last_guard_ = Place::kBefore;
};

void add_untiled(std::vector<Stage>& stages, const Node* node) {
  if (stages.empty() || stages.back().extent != 0) stages.emplace_back();
  stages.back().members.push_back({node});
}

void add_stages(const Graph& graph, std::span<const int> origins, Nodes nodes, int64_t threads,
                std::vector<Stage>& stages) {
  for (size_t next = 0; next < nodes.size();) {
    const Node& node = *nodes[next];
    std::optional<Partition> best;
    for (int dim = 0; is_worth_tiling(graph, node) && dim < node.free_rank(); ++dim) {
      // A short dimension cannot make the tiles small, so it is tried only if it is the longest.
      const int64_t longest = *std::max_element(node.sizes().begin(), node.sizes().end() - node.core);
      if (node.sizes()[dim] < std::min<int64_t>(longest, 16) || !tiles_well(graph, node, dim)) continue;
      Partition candidate(graph, origins, std::span(nodes).subspan(next), dim);
      const auto merit = [&](const Stage& stage) { return std::pair(work_in(graph, stage), stage.extent); };
      if (!best || merit(candidate.stage) > merit(best->stage)) best.emplace(std::move(candidate));
    }
    if (!best) {
      add_untiled(stages, nodes[next++]);
      continue;
    }
    add_stages(graph, origins, std::move(best->before), threads, stages);
    choose_tile(graph, best->stage, threads);
    if (best->stage.tiles() > 1) {
      stages.push_back(std::move(best->stage));
    } else {
      for (const Stage::Member& member : best->stage.members) add_untiled(stages, member.node);
    }
    nodes = std::move(best->after);
    next = 0;
  }
}

}  // namespace

std::vector<Stage> schedule(const Graph& graph, int64_t threads) {
  Nodes nodes;
  for (const Node& node : graph.nodes) nodes.push_back(&node);
  std::vector<Stage> stages;
  add_stages(graph, find_origins(graph), std::move(nodes), threads, stages);
  return stages;
}

}  // namespace credence::replay
