#include "replay/execute/memory_plan.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <map>

namespace credence::replay {
namespace {

constexpr int64_t kCacheLine = 64;

/// The steps, counted over all stages, from a buffer's first use to its last.
struct Lifetime {
  int64_t bytes;
  int64_t first;
  int64_t last;
};
using Lifetimes = std::map<int, Lifetime>;

void extend(Lifetimes& lifetimes, int buffer, const Lifetime& use) {
  lifetimes.try_emplace(buffer, use).first->second.last = use.last;
}

/// First fit, which reuses the lowest and so the warmest addresses. Returns the bytes needed.
int64_t pack(const Lifetimes& lifetimes, std::unordered_map<int, int64_t>& offsets) {
  std::vector<std::pair<int, Lifetime>> by_start(lifetimes.begin(), lifetimes.end());
  std::ranges::stable_sort(by_start, {}, [](const auto& entry) { return entry.second.first; });
  std::map<int64_t, Lifetime> taken;
  int64_t total = 0;
  for (auto [buffer, lifetime] : by_start) {
    lifetime.bytes = (lifetime.bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
    std::erase_if(taken, [&](const auto& entry) { return entry.second.last < lifetime.first; });
    int64_t offset = 0;
    for (const auto& [start, other] : taken) {
      if (offset + lifetime.bytes <= start) break;
      offset = start + other.bytes;
    }
    taken.emplace(offset, lifetime);
    offsets[buffer] = offset;
    total = std::max(total, offset + lifetime.bytes);
  }
  return total;
}

/// The strides of `whole` if dimension `dim` were `tile` long.
View tile_layout(const View& whole, int dim, int64_t tile) {
  View view = whole;
  for (int64_t& stride : view.strides) {
    if (stride > whole.strides[dim]) stride = stride / whole.sizes[dim] * tile;
  }
  return view;
}

}  // namespace

MemoryPlan::MemoryPlan(const Graph& graph, const std::vector<Stage>& stages) : graph_(graph) {
  std::unordered_map<int, const Stage*> last_stage;
  std::unordered_map<int, const Node*> last_node;
  for (const Stage& stage : stages) {
    for (const Stage::Member& member : stage.members) {
      for (const View& view : member.node->operands) {
        last_stage[view.buffer] = &stage;
        last_node[view.buffer] = member.node;
      }
    }
  }

  Lifetimes shared;
  Lifetimes per_thread;
  int64_t step = 0;
  int64_t threads = 1;
  for (const Stage& stage : stages) {
    const int64_t first = step;
    const int64_t last = step + std::ssize(stage.members) - 1;
    const bool is_tiled = stage.extent != 0;
    threads = std::max(threads, stage.threads);
    for (const auto& [node, dim] : stage.members) {
      for (const View& view : node->outputs()) {
        const Buffer& buffer = graph.of(view);
        if (is_tiled && !view.varies(dim)) {
          if (stage.threads > 1) extend(per_thread, view.buffer, {buffer.numel * buffer.width(), first, last});
        } else if (is_tiled && buffer.role == Role::kValue && !buffer.memory.defined() &&
                   last_stage[view.buffer] == &stage) {
          locals_[view.buffer] = {view, tile_layout(view, dim, stage.tile)};
        }
      }
      if (node->kind == Kind::kMap && (!is_tiled || locals_.contains(node->result().buffer)))
        overwrite_input(*node, last_node);
      for (const View& view : node->operands) {
        const Buffer& buffer = graph.of(view);
        const int64_t bytes = buffer.numel * buffer.width();
        if (locals_.contains(view.buffer)) {
          extend(per_thread, owner(view.buffer), {bytes / stage.extent * stage.tile, step, step});
        } else if (!buffer.memory.defined()) {
          extend(shared, owner(view.buffer), is_tiled ? Lifetime{bytes, first, last} : Lifetime{bytes, step, step});
        }
      }
      ++step;
    }
  }
  shared_bytes_ = pack(shared, shared_offsets_);
  thread_bytes_ = pack(per_thread, thread_offsets_);
  // Zeroed as words, so that ATen wakes its threads only for a large one.
  const int64_t words = (shared_bytes_ + (threads * thread_bytes_)) / static_cast<int64_t>(sizeof(int64_t));
  arena_ = at::zeros({words}, at::dtype(at::kLong)).view(at::kByte);
}

void MemoryPlan::overwrite_input(const Node& node, const std::unordered_map<int, const Node*>& last_node) {
  const View& result = node.result();
  const auto is_ours = [&](const View& view) {
    return graph_.of(view).role == Role::kValue && !graph_.of(view).memory.defined();
  };
  for (const View& input : node.inputs()) {
    const auto is_other_view = [&](const View& view) { return view.buffer == input.buffer && view != input; };
    if (is_ours(result) && is_ours(input) && locals_.contains(input.buffer) == locals_.contains(result.buffer) &&
        last_node.at(input.buffer) == &node && input.strides == result.strides &&
        graph_.of(input).numel == graph_.of(result).numel && std::ranges::none_of(node.inputs(), is_other_view)) {
      owners_[result.buffer] = owner(input.buffer);
      return;
    }
  }
}

int MemoryPlan::owner(int buffer) const {
  const auto found = owners_.find(buffer);
  return found == owners_.end() ? buffer : found->second;
}

MemoryPlan::Placement MemoryPlan::place(const View& view, int64_t thread, bool folded) const {
  char* const base = static_cast<char*>(arena_.data_ptr());
  const auto on_thread = [&](int buffer) {
    return base + shared_bytes_ + thread * thread_bytes_ + thread_offsets_.at(buffer);
  };
  if (const auto local = locals_.find(view.buffer); local != locals_.end()) {
    // The schedule let the reader join only because this view exists.
    return {on_thread(owner(view.buffer)), through(view, local->second.whole, local->second.tile).value_or(view),
            false};
  }
  if (folded && thread > 0) return {on_thread(view.buffer), view, false};
  const Tensor& memory = graph_.of(view).memory;
  return {memory.defined() ? static_cast<char*>(memory.data_ptr()) : base + shared_offsets_.at(owner(view.buffer)),
          view, true};
}

}  // namespace credence::replay
