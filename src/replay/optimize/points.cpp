#include "replay/optimize/points.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <utility>

#include "replay/optimize/passes.h"

namespace credence::replay {
namespace {

/// The buffers that differ from point to point. All results count.
class PerPoint {
 public:
  PerPoint(const Graph& graph, std::span<const Tensor> slots) {
    for (const Buffer& buffer : graph.buffers) {
      const auto is_it = [&](const Tensor& slot) { return slot.defined() && slot.is_alias_of(buffer.memory); };
      flags_.push_back(buffer.role == Role::kResult ||
                       (buffer.role == Role::kExternal && std::ranges::any_of(slots, is_it)));
    }
    // A later write to a variable reaches the nodes that read it earlier.
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (const Node& node : graph.nodes) {
        if (!touches(node)) continue;
        for (const View& view : node.outputs()) {
          has_grown = has_grown || (!has(view) && graph.of(view).role == Role::kVariable);
          flags_[view.buffer] = true;
        }
      }
    }
  }

  [[nodiscard]] bool has(size_t buffer) const { return flags_[buffer]; }
  [[nodiscard]] bool has(const View& view) const { return flags_[view.buffer]; }
  [[nodiscard]] bool touches(const Node& node) const {
    return std::ranges::any_of(node.operands, [&](const View& view) { return has(view); });
  }

 private:
  std::vector<bool> flags_;
};

/// A scalar in the guard's dtype: 1 if it holds, and otherwise 0.
View guard_as_flag(Graph& graph, const Node& guard) {
  const View& x = guard.operands.front();
  const at::ScalarType dtype = graph.of(x).dtype;
  const View above = graph.map(simd::Map::kLessEqual, {graph.literal(guard.low, dtype), x});
  const View below = graph.map(simd::Map::kLessEqual, {x, graph.literal(guard.high, dtype)});
  View flag = graph.fold(simd::Fold::kMin, {graph.map(simd::Map::kMin, {above, below})}, x.dims());
  while (flag.rank() > 0) flag = flag.drop(0);
  return flag;
}

}  // namespace

std::optional<int64_t> largest_per_point(const Graph& graph, std::span<const Tensor> slots) {
  const PerPoint per_point(graph, slots);
  int64_t largest = 1;
  for (const Node& node : graph.nodes) {
    if (!per_point.touches(node)) continue;
    const bool is_indexed = node.kind == Kind::kGather || node.kind == Kind::kScatterAdd;
    if (node.is_opaque() || (is_indexed && per_point.has(node.operands.back())) ||
        (node.kind == Kind::kGuard && !is_real(graph.of(node.operands.front()).dtype))) {
      return std::nullopt;
    }
    for (const View& view : node.operands) {
      if (per_point.has(view)) largest = std::max(largest, graph.of(view).numel);
    }
  }
  return largest;
}

void report_guards(Graph& graph, std::span<const Tensor> slots, const Tensor& held) {
  const PerPoint per_point(graph, slots);
  std::map<at::ScalarType, View> flags;
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.kind != Kind::kGuard || !per_point.touches(node)) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    const View flag = guard_as_flag(graph, node);
    const auto [entry, is_first] = flags.try_emplace(graph.of(flag).dtype, flag);
    if (!is_first) entry->second = graph.map(simd::Map::kMin, {entry->second, flag});
  }
  View all = graph.literal(1, at::kDouble);
  for (const auto& [dtype, flag] : flags) all = graph.map(simd::Map::kMul, {graph.cast(flag, at::kDouble), all});
  const View result = graph.allocate(at::kDouble, {}, Role::kResult);
  graph.buffers.back().memory = held.view(-1);
  graph.copy(result, all);
}

void add_point_dimension(Graph& graph, std::span<const Tensor> one, std::span<const Tensor> many, int64_t count) {
  const PerPoint per_point(graph, one);
  // Points that fill vectors lie innermost, so that scalar work is vector work. Layouts are chosen afresh for most
  // nodes, but copies and gathers keep these.
  const bool is_inner = count >= 2 * simd::lanes(simd::Type::kDouble);
  std::vector<bool> interleaves(graph.buffers.size());
  for (size_t i = 0; i < interleaves.size(); ++i) interleaves[i] = is_inner && !graph.buffers[i].memory.defined();
  for (const Node& node : graph.nodes) {
    if (node.kind == Kind::kCholesky) interleaves[node.result().buffer] = false;  // its kernel needs whole columns
  }
  for (Node& node : graph.nodes) {
    if (!per_point.touches(node)) continue;
    const int dim = is_inner ? node.free_rank() : 0;
    for (View& view : node.operands) {
      view = view.unsqueeze(dim);
      view.sizes[dim] = count;
      if (!per_point.has(view)) continue;
      if (interleaves[view.buffer]) {
        view.offset *= count;
        for (int64_t& stride : view.strides) stride *= count;
      }
      view.strides[dim] = interleaves[view.buffer] ? 1 : graph.of(view).numel;
    }
  }
  for (size_t i = 0; i < graph.buffers.size(); ++i) {
    if (per_point.has(i)) graph.buffers[i].numel *= count;
  }
  rebind(graph, one, many);
}

}  // namespace credence::replay
