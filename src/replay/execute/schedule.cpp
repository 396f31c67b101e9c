#include "replay/execute/schedule.h"

#include <algorithm>
#include <unordered_map>

#include "simd/matmul.h"

namespace credence::replay {
namespace {

constexpr int64_t kLargeBytes = 32768;    // a node with an operand of this size is worth tiling
constexpr int64_t kTileBytes = 16384;     // of the largest operand, in one tile
constexpr int64_t kCachedBytes = 262144;  // a larger operand comes from beyond the core's own caches
constexpr int64_t kReuse = 4;             // a tile moves this many times the data that every tile reads again
constexpr int64_t kThreadWork = 25'000;   // cycles that repay waking one more thread

using Nodes = std::vector<const Node*>;

int64_t bytes_in(const Graph& graph, const View& view) { return view.distinct() * graph.of(view).width(); }

/// A gather reads only the part of its source that its result holds.
int64_t largest_operand(const Graph& graph, const Node& node) {
  if (node.kind == Kind::kGather) return bytes_in(graph, node.result());
  int64_t most = 0;
  for (const View& view : node.operands) most = std::max(most, bytes_in(graph, view));
  return most;
}

/// In cycles, roughly: two for each 64 bytes streamed, eight from afar, or half of one for each vector of a product.
int64_t work_in(const Graph& graph, const Node& node) {
  const int64_t streamed = largest_operand(graph, node);
  // Rows that lie anywhere in a large table each wait for memory.
  if (node.kind == Kind::kGather && bytes_in(graph, node.operands[1]) > 16 * kCachedBytes) return streamed / 4;
  const int64_t computed = node.kind == Kind::kGather ? 0 : node.result().numel() * graph.of(node.result()).width();
  return std::max(streamed / (streamed > kCachedBytes ? 8 : 32), computed / (8 * simd::lanes(simd::Type::kFloat))) *
         node.passes();
}

bool can_tile(const Node& node) {
  return !node.is_opaque() && node.kind != Kind::kGuard && node.kind != Kind::kScatterAdd;
}

bool is_worth_tiling(const Graph& graph, const Node& node) {
  return can_tile(node) && largest_operand(graph, node) >= kLargeBytes;
}

/// What every tile along `dim` reads again.
int64_t reread_bytes(const Graph& graph, const Node& node, int dim) {
  int64_t bytes = 0;
  for (const View& view : node.inputs()) bytes += view.varies(dim) ? 0 : bytes_in(graph, view);
  return bytes;
}

/// Whether `dim` leaves a product's large factor whole, while another dimension would cut it up.
bool cuts_wrong_factor(const Graph& graph, const Node& node, int dim) {
  const int64_t bytes = node.kind == Kind::kFold ? reread_bytes(graph, node, dim) : 0;
  for (int other = 0; bytes > 4 * kCachedBytes && !node.triangle && other < node.free_rank(); ++other) {
    if (node.sizes()[other] >= 16 && !node.reduces(other) && 2 * reread_bytes(graph, node, other) <= bytes) return true;
  }
  return false;
}

/// A fold over tiles passes over its result for each tile and thread, which pays only if that result is small. The
/// triangle of a product is lost if one of its sides is cut.
bool tiles_well(const Graph& graph, const Node& node, int dim) {
  if (node.triangle && (dim == node.triangle->above || dim == node.triangle->below)) return false;
  if (cuts_wrong_factor(graph, node, dim)) return false;
  const int64_t result = bytes_in(graph, node.result());
  const int64_t margin = matmul_right_operand(node, node.free_rank() - 1) ? 2 : 4;  // a product does more for each pass
  return !node.reduces(dim) || result < kLargeBytes || margin * result <= largest_operand(graph, node);
}

/// The bytes of the node's largest operand in the least tile along `dim`, which is a panel if vectors run along it.
int64_t least_tile_bytes(const Graph& graph, const Node& node, int dim) {
  constexpr int64_t kPanelBytes = 128;
  int64_t most = 0;
  for (const View& view : node.operands) {
    if (!view.varies(dim)) continue;
    const int64_t each = view.strides[dim] == 1 ? kPanelBytes : graph.of(view).width();
    most = std::max(most, view.distinct() / node.sizes()[dim] * each);
  }
  return most;
}

/// Whether even the least tile along `dim` would overflow the cache, while another dimension gives far smaller ones.
bool is_too_wide(const Graph& graph, const Node& node, int dim) {
  constexpr int64_t kWideBytes = 131072;
  if (node.sizes()[dim] > 128) return false;  // many tiles still beat a stage that ends here
  const int64_t bytes = least_tile_bytes(graph, node, dim);
  for (int other = 0; bytes > kWideBytes && other < node.free_rank(); ++other) {
    if (node.sizes()[other] >= 16 && !node.reduces(other) && tiles_well(graph, node, other) &&
        2 * least_tile_bytes(graph, node, other) <= bytes)
      return true;
  }
  return false;
}

/// Shares out nodes between a tiled stage, what must come before it, and what must wait for it.
class Partition {
 public:
  Nodes before;
  Stage stage;
  Nodes after;
  int64_t work = 0;

  /// The first node starts the stage, tiled along `dim`.
  Partition(const Graph& graph, std::span<const Node* const> nodes, int dim) : graph_(graph) {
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
    const View* tiled = nullptr;  // set if the stage writes this value tile by tile, along `axis`
    int axis = -1;
  };

  // Noise and library calls keep their order, and whatever could misbehave on bad values waits for earlier guards.
  static bool waits_for_guards(const Node& node) {
    return node.kind == Kind::kLibrary || node.kind == Kind::kGather || node.kind == Kind::kScatterAdd;
  }

  /// A line of the caller's indices, such as a minibatch's, is guarded as integers, and needs no other guard.
  [[nodiscard]] bool follows_given_indices(const Node& node) const {
    const View& index = node.operands.back();
    return node.kind == Kind::kGather && graph_.of(index).role == Role::kExternal &&
           std::ranges::max(index.compact().sizes) == index.distinct();
  }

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

  Place earliest_place(const Node& node) {
    Place earliest = node.is_opaque() ? last_opaque_ : Place::kBefore;
    if (waits_for_guards(node))
      earliest = std::max(earliest, follows_given_indices(node) ? last_index_guard_ : last_guard_);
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
    return joined && tiles_well(graph_, node, *joined) && !is_too_wide(graph_, node, *joined) ? joined : std::nullopt;
  }

  void place(const Node& node, Place place, int dim) {
    if (place == Place::kInside) {
      stage.members.push_back({&node, dim});
      work += work_in(graph_, node);
    } else {
      (place == Place::kBefore ? before : after).push_back(&node);
    }
    if (node.is_opaque()) last_opaque_ = std::max(last_opaque_, place);
    if (node.kind == Kind::kGuard) last_guard_ = std::max(last_guard_, place);
    if (node.kind == Kind::kGuard && graph_.of(node.operands.front()).dtype == at::kLong)
      last_index_guard_ = std::max(last_index_guard_, place);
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
  std::unordered_map<int, Usage> usage_;
  Place last_opaque_ = Place::kBefore;
  Place last_guard_ = Place::kBefore;
  Place last_index_guard_ = Place::kBefore;
};

int64_t round_up(int64_t value, int64_t multiple) { return (value + multiple - 1) / multiple * multiple; }

/// The longest part of the extent that one thread gets.
int64_t longest_share(const Stage& stage, int64_t tile) {
  const int64_t tiles = (stage.extent + tile - 1) / tile;
  const auto start = [&](int64_t thread) { return std::min(thread * tiles / stage.threads * tile, stage.extent); };
  int64_t longest = 0;
  for (int64_t thread = 0; thread < stage.threads; ++thread)
    longest = std::max(longest, start(thread + 1) - start(thread));
  return longest;
}

/// Moves to a somewhat shorter tile of whole units, if the threads then finish closer together.
void balance(Stage& stage, int64_t unit) {
  const int64_t most_tiles = stage.tiles() + (stage.tiles() / 8);
  for (int64_t tile = stage.tile - unit; tile >= unit && tile * most_tiles >= stage.extent; tile -= unit) {
    if (longest_share(stage, tile) < longest_share(stage, stage.tile) - (stage.extent / stage.threads / 64))
      stage.tile = tile;
  }
}

void choose_tile(const Graph& graph, Stage& stage, int64_t work, int64_t threads) {
  int64_t widest = 1;    // bytes of one operand for each index of the tiled dimension
  int64_t streamed = 1;  // the same, of all operands
  int64_t reread = 0;    // bytes that every tile reads again
  int64_t vector_work = 0;
  int64_t lanes = 1;
  int64_t panel = 1;
  for (const auto& [node, dim] : stage.members) {
    for (const View& view : node->operands) {
      if (node->kind == Kind::kGather && &view == &node->operands[1]) continue;
      const int64_t bytes = bytes_in(graph, view);
      (view.varies(dim) ? streamed : reread) += view.varies(dim) ? bytes / stage.extent : bytes;
      if (view.varies(dim)) widest = std::max(widest, bytes / stage.extent);
    }
    if (std::ranges::none_of(node->operands, [dim](const View& view) { return view.strides[dim] == 1; })) continue;
    vector_work += work_in(graph, *node);
    const simd::Type type = real_type(graph.of(node->result()).dtype);
    lanes = std::max(lanes, simd::lanes(type));
    panel = std::max(panel, simd::panel_width(type));
  }
  // Where vectors run along the tile, it is whole vectors; if that is most of the work, whole panels of four.
  const int64_t granule = 4 * vector_work > work ? 4 * lanes : lanes;
  const int64_t wanted = std::max({kTileBytes / widest, kReuse * reread / streamed, granule});
  // Each further thread must also fetch what every tile reads again.
  stage.threads = std::clamp<int64_t>(work / (kThreadWork + (reread / 16)), 1, threads);
  const int64_t tiles = round_up((stage.extent + wanted - 1) / wanted, stage.threads);
  // With one tile for each thread, equal shares matter more than whole vectors in a small part of the work.
  const bool balances = tiles == stage.threads && granule == lanes;
  stage.tile = std::min(round_up((stage.extent + tiles - 1) / tiles, balances ? 1 : granule), stage.extent);
  stage.threads = std::min(stage.threads, stage.tiles());
  if (stage.threads > 1) balance(stage, stage.tiles() == stage.threads ? lanes : panel);
  if (stage.threads == 1 && 2 * stage.extent < 3 * stage.tile) stage.tile = stage.extent;  // a sliver would run slowly
}

void add_untiled(std::vector<Stage>& stages, const Node* node) {
  if (stages.empty() || stages.back().extent != 0) stages.emplace_back();
  stages.back().members.push_back({node});
}

void add_stages(const Graph& graph, Nodes nodes, int64_t threads, std::vector<Stage>& stages) {
  for (size_t next = 0; next < nodes.size();) {
    const Node& node = *nodes[next];
    std::optional<Partition> best;
    for (int dim = 0; is_worth_tiling(graph, node) && dim < node.free_rank(); ++dim) {
      // A short dimension cannot make the tiles small, so it is tried only if it is the longest.
      const int64_t longest = *std::max_element(node.sizes().begin(), node.sizes().end() - node.core);
      if (node.sizes()[dim] < std::min<int64_t>(longest, 16) || !tiles_well(graph, node, dim)) continue;
      if (is_too_wide(graph, node, dim)) continue;
      Partition candidate(graph, std::span(nodes).subspan(next), dim);
      if (!best || std::pair(candidate.work, candidate.stage.extent) > std::pair(best->work, best->stage.extent)) {
        best.emplace(std::move(candidate));
      }
    }
    if (!best) {
      add_untiled(stages, nodes[next++]);
      continue;
    }
    add_stages(graph, std::move(best->before), threads, stages);
    choose_tile(graph, best->stage, best->work, threads);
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
  add_stages(graph, std::move(nodes), threads, stages);
  return stages;
}

}  // namespace credence::replay
