#include <algorithm>
#include <map>

#include "replay/optimize/directions.h"
#include "replay/optimize/passes.h"
#include "replay/optimize/rewriter.h"

namespace credence::replay {
namespace {

/// Whether a kernel that vectorises along `dim` can read the view as it is.
bool suits(const View& view, int dim) { return view.strides[dim] <= 1; }

/// A view of a new dense value, whose dimensions lie in memory in the order given, innermost first. It is broadcast
/// wherever `like` is.
View allocate_like(Graph& graph, const View& like, const Dims& order) {
  View view{graph.add({Role::kValue, graph.of(like).dtype, like.distinct()}), 0, like.sizes,
            Dims(like.sizes.size(), 0)};
  int64_t stride = 1;
  for (const int64_t dim : order) {
    if (!like.varies(static_cast<int>(dim))) continue;
    view.strides[dim] = stride;
    stride *= like.sizes[dim];
  }
  return view;
}

class Layouts {
 public:
  explicit Layouts(Graph& graph) : graph_(graph), rewriter_(graph) {}

  void run() {
    align_with_producers();
    const std::vector<Direction> directions = choose_directions(graph_);
    auto direction = directions.begin();
    rewriter_.run([&](Node& node) {
      const auto [inner, contiguous] = *direction++;
      if (!has_direction(node)) return rewriter_.keep(std::move(node));
      const View recorded = node.result();
      Dims order = memory_order(node, inner, contiguous);
      for (View& view : node.inputs()) {
        if (inner >= 0 && !suits(view, inner)) view = rearranged(view, order);
      }
      if (node.kind == Kind::kFold && node.operands.size() == 3) {
        // Of two factors, the matrix kernel wants the one that varies along its vectors second; the other kernels,
        // first.
        const auto right = matmul_right_operand(node, inner);
        if (right ? *right == 1 : !node.operands[1].varies(inner)) std::swap(node.operands[1], node.operands[2]);
      }
      const View result = node.operands[0] = allocate_like(graph_, recorded, order);

      // The node's own dimensions go outermost first, and the core stays last.
      const int free = node.free_rank();
      order.erase(std::remove_if(order.begin(), order.end(), [&](int64_t dim) { return dim >= free; }), order.end());
      std::ranges::reverse(order);
      for (int dim = free; dim < recorded.rank(); ++dim) order.push_back(dim);
      for (View& view : node.operands) view = view.permute(order);
      if (inner < 0 && node.core > 0) {
        for (View& view : node.operands) view = view.unsqueeze(free);
      }
      rewriter_.keep(std::move(node));
      rewriter_.redirect(recorded, result);
    });
  }

 private:
  /// What a rearranged copy depends on: the elements, and the stride that became 1.
  using CopyKey = std::tuple<int, int64_t, std::vector<std::pair<int64_t, int64_t>>, int64_t>;
  struct Copy {
    int buffer;
    std::map<int64_t, int64_t> strides;  // from the original's to the copy's
  };

  /// Splits dimensions now wherever the rewriter would, so that directions keep their meaning.
  void align_with_producers() {
    std::vector<const View*> produced(graph_.buffers.size());
    for (Node& node : graph_.nodes) {
      if (!has_direction(node)) continue;
      node.squeeze();
      for (int i = 1; i < std::ssize(node.operands); ++i) {
        const View* source = produced[node.operands[i].buffer];
        if (source != nullptr && !through(node.operands[i], *source, *source)) node.align(i, *source);
      }
      produced[node.result().buffer] = &node.result();
    }
  }

  [[nodiscard]] std::optional<CopyKey> copy_key(const View& view, int inner) const {
    std::vector<std::pair<int64_t, int64_t>> axes;
    for (int dim = 0; dim < view.rank(); ++dim) {
      if (view.varies(dim)) axes.emplace_back(view.strides[dim], view.sizes[dim]);
    }
    std::ranges::sort(axes);
    const bool ambiguous = std::ranges::adjacent_find(axes, {}, &std::pair<int64_t, int64_t>::first) != axes.end();
    if (ambiguous || !rewriter_.is_settled(view)) return std::nullopt;
    return CopyKey{view.buffer, view.offset, axes, view.strides[inner]};
  }

  View rearranged(const View& view, const Dims& order) {
    const auto key = copy_key(view, static_cast<int>(order.front()));
    if (const auto found = key ? copies_.find(*key) : copies_.end(); found != copies_.end()) {
      View copy{found->second.buffer, 0, view.sizes, view.strides};
      for (int64_t& stride : copy.strides) stride = found->second.strides[stride];
      return copy;
    }
    View copy = allocate_like(graph_, view, order);
    graph_.copy(copy, view);
    if (key) {
      Copy& entry = copies_[*key] = {copy.buffer, {}};
      for (int dim = 0; dim < view.rank(); ++dim) entry.strides[view.strides[dim]] = copy.strides[dim];
    }
    return copy;
  }

  /// All dimensions, innermost first.
  static Dims memory_order(const Node& node, int inner, int contiguous) {
    const auto continues = [inner](const View& view, int dim, int64_t length) {
      return suits(view, inner) ? view.strides[dim] == view.strides[inner] * length : view.varies(dim);
    };
    Dims order = inner >= 0 ? run_along(node, inner, continues) : Dims();
    if (contiguous != inner && contiguous >= 0) order.push_back(contiguous);
    Dims rest;
    for (int dim = node.result().rank() - 1; dim >= 0; --dim) {
      if (std::ranges::count(order, dim) == 0) (dim >= node.free_rank() ? order : rest).push_back(dim);
    }
    // Follow an input that spans the space. Otherwise long dimensions go inside, where they make the kernels' rows.
    const auto guide = std::ranges::find_if(node.inputs(), [&](const View& view) {
      return view.distinct() == view.numel() && inner >= 0 && suits(view, inner);
    });
    std::ranges::stable_sort(
        rest, {}, [&](int64_t dim) { return guide != node.inputs().end() ? guide->strides[dim] : -node.sizes()[dim]; });
    order.append(rest);
    return order;
  }

  Graph& graph_;
  Rewriter rewriter_;
  std::map<CopyKey, Copy> copies_;
};

}  // namespace

void choose_layouts(Graph& graph) { Layouts(graph).run(); }

}  // namespace credence::replay
