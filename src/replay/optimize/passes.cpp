#include "replay/optimize/passes.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "replay/execute/call.h"
#include "replay/graph/library_call.h"
#include "replay/optimize/rewriter.h"

namespace credence::replay {

void freeze_externals(Graph& graph, std::span<const Tensor> varying) {
  std::vector<bool> is_written(graph.buffers.size());
  for (const Node& node : graph.nodes) {
    for (const View& view : node.outputs()) is_written[view.buffer] = true;
  }
  for (size_t i = 0; i < graph.buffers.size(); ++i) {
    Buffer& buffer = graph.buffers[i];
    const auto is_it = [&](const Tensor& tensor) { return tensor.defined() && tensor.is_alias_of(buffer.memory); };
    if (buffer.role != Role::kExternal || is_written[i] || std::ranges::any_of(varying, is_it)) continue;
    buffer.role = Role::kConstant;
    if (buffer.numel == 1 && is_real(buffer.dtype)) buffer.literal = buffer.memory.item<double>();
  }
}

void release_unused(Graph& graph) {
  std::vector<bool> is_used(graph.buffers.size());
  for (const Node& node : graph.nodes) {
    for (const View& view : node.operands) is_used[view.buffer] = true;
  }
  for (size_t i = 0; i < is_used.size(); ++i) {
    if (!is_used[i]) graph.buffers[i].memory.reset();
  }
}

void rebind(Graph& graph, std::span<const Tensor> from, std::span<const Tensor> to) {
  for (Buffer& buffer : graph.buffers) {
    for (size_t i = 0; i < from.size() && buffer.memory.defined(); ++i) {
      if (from[i].defined() && !from[i].is_same(to[i]) && buffer.memory.is_alias_of(from[i]))
        buffer.memory = to[i].view(-1);
    }
  }
}

void fold_constants(Graph& graph) {
  const auto has_role = [&](Role role) { return [&graph, role](const View& v) { return graph.of(v).role == role; }; };
  std::vector<Node> rest;
  for (Node& node : graph.nodes) {
    const bool repeatable = node.kind == Kind::kLibrary ? node.call->is_deterministic() : node.kind != Kind::kNoise;
    if (!repeatable || !std::ranges::all_of(node.inputs(), has_role(Role::kConstant)) ||
        !std::ranges::all_of(node.outputs(), has_role(Role::kValue))) {
      rest.push_back(std::move(node));
      continue;
    }
    for (const View& view : node.outputs()) {
      Buffer& buffer = graph.buffers[view.buffer];
      buffer.role = Role::kConstant;
      buffer.memory = at::empty({buffer.numel}, at::dtype(buffer.dtype));
    }
    std::vector<char*> addresses;
    addresses.reserve(node.operands.size());
    for (const View& view : node.operands) addresses.push_back(static_cast<char*>(graph.of(view).memory.data_ptr()));
    // A guard on constants held while recording. If rounding now says otherwise, it stays and trips.
    if (!Call(graph, node, addresses).run(0, false)) rest.push_back(std::move(node));
  }
  graph.nodes = std::move(rest);
}

void write_results_directly(Graph& graph) {
  std::erase_if(graph.nodes, [&](const Node& node) {
    if (node.kind != Kind::kCopy) return false;
    const View& from = node.inputs().front();
    const Buffer& result = graph.of(node.result());
    Buffer& source = graph.buffers[from.buffer];
    if (result.role != Role::kResult || source.memory.defined() || source.dtype != result.dtype ||
        source.numel != result.numel || from.strides != node.result().strides) {
      return false;
    }
    source.memory = result.memory;
    return true;
  });
}

void optimize(Graph& graph) {
  simplify(graph);
  regroup_products(graph);
  simplify(graph);
  choose_layouts(graph);
  find_triangles(graph);
  fold_constants(graph);
  fuse_maps(graph);
  write_results_directly(graph);
}

}  // namespace credence::replay
