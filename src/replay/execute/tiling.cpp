#include "replay/execute/tiling.h"

#include <algorithm>

#include "simd/matmul.h"

namespace credence::replay {
namespace {

constexpr int64_t kLargeBytes = 32768;    // a node with an operand of this size is worth tiling
constexpr int64_t kTileBytes = 16384;     // of the largest operand, in one tile
constexpr int64_t kCachedBytes = 262144;  // a larger operand comes from beyond the core's own caches
constexpr int64_t kReuse = 4;             // a tile moves this many times the data that every tile reads again
constexpr int64_t kThreadWork = 25'000;   // cycles that repay waking one more thread

int64_t bytes_in(const Graph& graph, const View& view) { return view.distinct() * graph.of(view).width(); }

/// A gather reads only the part of its source that its result holds.
int64_t largest_operand(const Graph& graph, const Node& node) {
  if (node.kind == Kind::kGather) return bytes_in(graph, node.result());
  int64_t most = 0;
  for (const View& view : node.operands) most = std::max(most, bytes_in(graph, view));
  return most;
}

/// Two cycles for each 64 bytes streamed, eight from afar, or half of one for each vector of a product.
int64_t work_of_node(const Graph& graph, const Node& node) {
  const int64_t streamed = largest_operand(graph, node);
  // Rows that lie anywhere in a large table each wait for memory.
  if (node.kind == Kind::kGather && bytes_in(graph, node.operands[1]) > 16 * kCachedBytes) return streamed / 4;
  const int64_t computed = node.kind == Kind::kGather ? 0 : node.result().numel() * graph.of(node.result()).width();
  return std::max(streamed / (streamed > kCachedBytes ? 8 : 32), computed / (8 * simd::lanes(simd::Type::kFloat))) *
         node.passes();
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
  for (int other = 0; bytes > kCachedBytes && !node.triangle && other < node.free_rank(); ++other) {
    if (node.sizes()[other] >= 16 && !node.reduces(other) && 2 * reread_bytes(graph, node, other) <= bytes) return true;
  }
  return false;
}

/// A fold over tiles passes over its result for each tile and thread, which pays only if that result is small. The
/// triangle of a product is lost if one of its sides is cut.
bool keeps_its_speed(const Graph& graph, const Node& node, int dim) {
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
    if (node.sizes()[other] >= 16 && !node.reduces(other) && keeps_its_speed(graph, node, other) &&
        2 * least_tile_bytes(graph, node, other) <= bytes)
      return true;
  }
  return false;
}

/// In cycles. A step that gives gradients has its weights rewritten between runs. If they are few, one core does that
/// and keeps them in its cache, and sending them to another, which may be on another die, costs about a cycle for each
/// byte.
int64_t exchange_cost(const Graph& graph, const Stage& stage, int64_t reread) {
  constexpr int64_t kFewBytes = 98304;
  int64_t results = 0;
  for (const Buffer& buffer : graph.buffers)
    results += buffer.role == Role::kResult ? buffer.numel * buffer.width() : 0;
  if (results > kFewBytes) return 0;
  int64_t gradients = 0;
  for (const Stage::Member& member : stage.members) {
    const View& result = member.node->result();
    if (member.node->kind == Kind::kFold && graph.of(result).memory.defined()) gradients += bytes_in(graph, result);
  }
  return std::min(reread + gradients, 2 * results);
}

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

}  // namespace

bool can_tile(const Node& node) {
  return !node.is_opaque() && node.kind != Kind::kGuard && node.kind != Kind::kScatterAdd;
}

bool is_worth_tiling(const Graph& graph, const Node& node) {
  return can_tile(node) && largest_operand(graph, node) >= kLargeBytes;
}

bool tiles_well(const Graph& graph, const Node& node, int dim) {
  return keeps_its_speed(graph, node, dim) && !is_too_wide(graph, node, dim);
}

int64_t work_in(const Graph& graph, const Stage& stage) {
  int64_t work = 0;
  for (const Stage::Member& member : stage.members) work += work_of_node(graph, *member.node);
  return work;
}

void choose_tile(const Graph& graph, Stage& stage, int64_t threads) {
  const int64_t work = work_in(graph, stage);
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
    vector_work += work_of_node(graph, *node);
    const simd::Type type = real_type(graph.of(node->result()).dtype);
    lanes = std::max(lanes, simd::lanes(type));
    panel = std::max(panel, simd::panel_width(type));
  }
  // Where vectors run along the tile, it is whole vectors; if that is most of the work, whole panels of four.
  const int64_t granule = 4 * vector_work > work ? 4 * lanes : lanes;
  const int64_t wanted = std::max({kTileBytes / widest, kReuse * reread / streamed, granule});
  // Each further thread must also fetch what every tile reads again.
  stage.threads = std::clamp<int64_t>(work / (kThreadWork + (reread / 16)), 1, threads);
  if (work - (work / stage.threads) < exchange_cost(graph, stage, reread)) stage.threads = 1;
  const int64_t tiles = round_up((stage.extent + wanted - 1) / wanted, stage.threads);
  // With one tile for each thread, equal shares matter more than whole vectors in a small part of the work.
  const bool balances = tiles == stage.threads && granule == lanes;
  stage.tile = std::min(round_up((stage.extent + tiles - 1) / tiles, balances ? 1 : granule), stage.extent);
  stage.threads = std::min(stage.threads, stage.tiles());
  if (stage.threads > 1) balance(stage, stage.tiles() == stage.threads ? lanes : panel);
  if (stage.threads == 1 && 2 * stage.extent < 3 * stage.tile) stage.tile = stage.extent;  // a sliver would run slowly
}

}  // namespace credence::replay
