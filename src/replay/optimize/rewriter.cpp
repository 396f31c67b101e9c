#include "replay/optimize/rewriter.h"

#include <algorithm>

namespace credence::replay {

void Rewriter::run(const std::function<void(Node&)>& visit) {
  std::vector<Node> nodes = std::exchange(graph_.nodes, {});
  graph_.nodes.reserve(3 * nodes.size());  // growing would copy each node
  for (const Node& node : nodes) {
    for (const View& view : node.outputs()) ++writes_left_[view.buffer];
    for (const View& view : node.inputs()) ++readers_[view.buffer];
  }
  for (Node& node : nodes) {
    substitute(node);
    for (const View& view : node.outputs()) --writes_left_[view.buffer];
    visit(node);
  }
  remove_dead_nodes(graph_);
}

void Rewriter::substitute(Node& node) {
  for (int i = node.results; i < std::ssize(node.operands); ++i) {
    if (const Alias* alias = aliases_[node.operands[i].buffer].get()) {
      const auto& [produced, source] = *alias;
      auto view = through(node.operands[i], produced, source);
      if (!view && !node.is_opaque() && node.kind != Kind::kGuard) {
        node.align(i, produced);
        view = through(node.operands[i], produced, source);
      }
      if (view && (!node.is_opaque() || view->strides == node.operands[i].strides)) node.operands[i] = *view;
    }
  }
}

void Rewriter::redirect(const View& result, const View& source) {
  graph_.copy(result, source);
  if (!is_settled(source)) return;
  aliases_[result.buffer] = std::make_unique<Alias>(result, source.expand(result.sizes));
  const int readers = readers_[result.buffer];
  readers_[source.buffer] += readers;
}

bool Rewriter::is_settled(const View& view) const { return writes_left_[view.buffer] == 0; }

const Node* Rewriter::producer(const View& view) {
  for (; indexed_ < graph_.nodes.size(); ++indexed_) {
    const Node& node = graph_.nodes[indexed_];
    for (const View& output : node.outputs()) last_writers_[output.buffer] = indexed_;
  }
  const std::optional<size_t> writer = last_writers_[view.buffer];
  return writer && graph_.of(view).role == Role::kValue ? &graph_.nodes[*writer] : nullptr;
}

bool Rewriter::is_settled_since(const View& view, size_t position) const {
  return is_settled(view) && last_writers_[view.buffer] < position;
}

std::optional<Rewriter::Inlined> Rewriter::inline_shared_map(const View& use) {
  const Node* node = producer(use);
  if (node == nullptr || node->kind != Kind::kMap) return std::nullopt;
  if (use.numel() > node->result().numel() || use.distinct() != use.numel()) return std::nullopt;
  Inlined inlined{node->map, {}};
  for (const View& input : node->inputs()) {
    const auto view = through(use, node->result(), input);
    if (!view || !is_settled_since(input, *last_writers_[use.buffer])) return std::nullopt;
    inlined.inputs.push_back(*view);
  }
  return inlined;
}

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> needed(graph.buffers.size());
  const auto is_needed = [&](const View& view) {
    return needed[view.buffer] || graph.of(view).role == Role::kExternal || graph.of(view).role == Role::kResult;
  };
  std::vector<Node> live;
  live.reserve(graph.nodes.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!node->is_opaque() && node->kind != Kind::kGuard && std::ranges::none_of(node->outputs(), is_needed)) continue;
    for (const View& view : node->operands) needed[view.buffer] = true;
    live.push_back(std::move(*node));
  }
  std::ranges::reverse(live);
  graph.nodes = std::move(live);
}

}  // namespace credence::replay
