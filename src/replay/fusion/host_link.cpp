#include "replay/fusion/host_link.h"

#include <ATen/ATen.h>

#include <cfloat>
#include <cmath>

#include "replay/copies.h"

namespace credence::replay {
namespace {

constexpr int64_t kHasHeld = 0;
constexpr int64_t kIsFinite = 1;
constexpr int64_t kFlags = 2;

}  // namespace

HostLink::HostLink(Graph& graph, std::span<const Tensor> results, at::Device device) : device_(device) {
  fetch_inputs(graph);
  write_digest(graph, results);
}

Tensor HostLink::pinned(int64_t count, at::ScalarType dtype) const {
  return at::detail::empty_generic({count}, at::globalContext().getPinnedMemoryAllocator(device_.type()),
                                   c10::DispatchKeySet(c10::DispatchKey::CPU), dtype, std::nullopt);
}

void HostLink::fetch_inputs(Graph& graph) {
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  std::map<int, int64_t> elements_read;
  for (const Node& node : nodes) {
    for (const View& view : node.inputs()) {
      if (graph.of(view).role == Role::kExternal && graph.of(view).memory.is_cpu())
        elements_read[view.buffer] += view.distinct();
    }
  }
  for (const auto& [index, read] : elements_read) {
    const Buffer own = graph.buffers[index];
    TORCH_CHECK(kernel_type(own.dtype), "it reads a CPU tensor of dtype ", own.dtype);
    TORCH_CHECK(!is_large(own.memory) || own.numel <= 2 * read, "it reads a small part of a large CPU tensor");
    inputs_.push_back({own.memory, pinned(own.numel, own.dtype)});
    graph.buffers[index] = {Role::kValue, own.dtype, own.numel};
    const int staged = graph.add({Role::kExternal, own.dtype, own.numel, inputs_.back().copy});
    graph.copy({index, 0, {own.numel}, {1}}, {staged, 0, {own.numel}, {1}});
  }
  std::ranges::move(nodes, std::back_inserter(graph.nodes));
}

void HostLink::write_digest(Graph& graph, std::span<const Tensor> results) {
  digest_ = pinned(kFlags + std::ssize(results), at::kDouble).fill_(NAN);
  const int digest = graph.add({Role::kExternal, at::kDouble, digest_.numel(), digest_});
  const auto slot = [digest](int64_t position) { return View{digest, position, {}, {}}; };
  const auto give_flag = [&](Node& guard, int64_t flag) {
    guard.operands.insert(guard.operands.begin(), slot(flag).expand(guard.sizes()));
    guard.results = 1;
  };
  for (Node& node : graph.nodes) {
    if (node.kind == Kind::kGuard) give_flag(node, kHasHeld);
  }
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    if (!results[i].defined() || !results[i].is_floating_point() || results[i].numel() == 0) continue;
    // The value that is copied into a result is there a kernel sooner than the result is.
    const auto fills_it = [&](const Node& node) {
      return node.kind == Kind::kCopy && graph.of(node.result()).role == Role::kResult &&
             graph.of(node.result()).memory.is_alias_of(results[i]);
    };
    const View value = std::ranges::find_if(graph.nodes, fills_it)->inputs().front();
    graph.guard(value, -DBL_MAX, DBL_MAX);
    give_flag(graph.nodes.back(), kIsFinite);
    if (results[i].numel() == 1) graph.copy(slot(kFlags + i), value);
  }
}

void HostLink::before_run() const {
  for (const auto& [source, staged] : inputs_) copy_into(staged, source);
  std::fill_n(digest_.data_ptr<double>(), kFlags, 1);
}

std::optional<Digest> HostLink::digest() const {
  const auto* values = digest_.const_data_ptr<double>();
  if (values[kHasHeld] == 0) return std::nullopt;
  return Digest{.is_finite = values[kIsFinite] != 0, .numbers = {values + kFlags, values + digest_.numel()}};
}

}  // namespace credence::replay
