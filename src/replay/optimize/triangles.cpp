#include <algorithm>
#include <unordered_map>
#include <utility>

#include "replay/optimize/passes.h"

namespace credence::replay {
namespace {

std::optional<Ordering> follow(const View& use, const View& produced, Ordering axes) {
  const auto above = follow_axis(use, produced, axes.above);
  const auto below = follow_axis(use, produced, axes.below);
  if (!above || !below || *above == *below) return std::nullopt;
  return Ordering{*above, *below};
}

class Triangles {
 public:
  explicit Triangles(Graph& graph) : graph_(graph) {
    for (Node& node : graph.nodes) {
      if (!node.is_opaque() && node.results > 0 && graph.of(node.result()).role == Role::kValue) {
        producers_[node.result().buffer] = &node;
      }
      for (const View& view : node.inputs()) ++readers_[view.buffer];
    }
  }

  void run() {
    for (Node& node : graph_.nodes) {
      if (const auto kept = selected_triangle(node)) narrow_to(node.operands[2], *kept);
      if (!is_product(node)) continue;
      for (const View& input : node.inputs()) {
        if (const auto ordering = nonzero_triangle(input)) node.triangle = ordering;
      }
    }
  }

 private:
  static bool is_product(const Node& node) {
    return node.kind == Kind::kFold && matmul_right_operand(node, node.free_rank() - 1);
  }

  [[nodiscard]] Node* producer(const View& view) const {
    const auto found = producers_.find(view.buffer);
    return found == producers_.end() ? nullptr : found->second;
  }

  /// For what tril() and triu() were lowered to: the triangle that is kept.
  [[nodiscard]] std::optional<Ordering> selected_triangle(const Node& node) const {
    if (!node.is(simd::Map::kWhere) || graph_.of(node.operands[3]).literal != 0) return std::nullopt;
    return nonzero_triangle(node.operands[1]);
  }

  /// The triangle outside which the view is known to be zero.
  [[nodiscard]] std::optional<Ordering> nonzero_triangle(const View& view) const {
    if (const int64_t side = graph_.of(view).mask_side; side > 1) {
      return follow(view, {view.buffer, 0, {side, side}, {side, 1}}, {0, 1});
    }
    const Node* node = producer(view);
    if (node == nullptr) return std::nullopt;
    std::optional<Ordering> axes = selected_triangle(*node);
    if (node->kind == Kind::kCopy) axes = nonzero_triangle(node->operands[1]);
    if (node->kind == Kind::kCholesky) axes = Ordering{node->free_rank(), node->free_rank() + 1};
    return axes ? follow(view, node->result(), *axes) : std::nullopt;
  }

  /// Only this triangle of `use` is needed. Tells the products that feed it alone.
  void narrow_to(const View& use, Ordering kept) {
    Node* node = producer(use);
    if (node == nullptr || readers_[use.buffer] > 1) return;
    std::optional<int> above;
    std::optional<int> below;
    for (int axis = 0; axis < node->result().rank(); ++axis) {
      if (!node->result().varies(axis)) continue;
      const auto dim = follow_axis(use, node->result(), axis);
      if (dim == kept.above) above = axis;
      if (dim == kept.below) below = axis;
    }
    if (!above || !below) return;
    if (is_product(*node) && !node->triangle) node->triangle = {*above, *below};
    if (node->kind != Kind::kMap && node->kind != Kind::kCopy) return;
    for (const View& input : node->inputs()) narrow_to(input, {*above, *below});
  }

  Graph& graph_;
  std::unordered_map<int, Node*> producers_;
  std::unordered_map<int, int> readers_;
};

/// A skipped term is zero times something, which is zero only if that is finite. The triangle's longest line skips
/// nothing, so its results show whether it was.
void guard_skipped_terms(Graph& graph, const Node& product, Ordering triangle) {
  if (!product.reduces(triangle.above) && !product.reduces(triangle.below)) return;
  View line = product.reduces(triangle.below)
                  ? product.result().narrow(triangle.above, product.sizes()[triangle.above] - 1, 1)
                  : product.result().narrow(triangle.below, 0, 1);
  line = line.compact();
  if (line.sizes.back() > 1 && line.strides.back() == 1) return graph.guard_finite(line);
  const View contiguous = graph.allocate(graph.of(line).dtype, line.sizes);
  graph.copy(contiguous, line);
  graph.guard_finite(contiguous);
}

}  // namespace

void find_triangles(Graph& graph) {
  Triangles(graph).run();
  for (const Node& node : std::exchange(graph.nodes, {})) {
    graph.nodes.push_back(node);
    if (node.triangle) guard_skipped_terms(graph, node, *node.triangle);
  }
}

}  // namespace credence::replay
