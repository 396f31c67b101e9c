#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "replay/optimize/passes.h"
#include "replay/optimize/rewriter.h"

namespace credence::replay {
namespace {

// Rough costs, in vector operations.
constexpr double kRowCost = 2;          // starting a row
constexpr double kAcrossLanesCost = 5;  // summing the lanes of a vector
constexpr double kCallCost = 25;
constexpr double kTransposeCost = 4;  // for each vector moved
constexpr int64_t kCacheBytes = 1 << 19;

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
  explicit Layouts(Graph& graph) : graph_(graph), rewriter_(graph) {
    for (const Node& node : graph.nodes) {
      if (node.kind != Kind::kCopy || node.result().numel() != graph.of(node.inputs().front()).numel) continue;
      for (int dim = 0; dim < node.free_rank(); ++dim) {
        if (node.result().strides[dim] == 1) wanted_[node.inputs().front().buffer] = node.inputs().front().strides[dim];
      }
    }
  }

  void run() {
    rewriter_.run([&](Node& node) {
      if (node.kind != Kind::kMap && node.kind != Kind::kFold && node.kind != Kind::kSolve) {
        return rewriter_.keep(std::move(node));
      }
      node.squeeze();
      const View recorded = node.result();
      const int inner = cheapest_inner(node);
      Dims order = memory_order(node, inner);
      for (int i = 1; i < std::ssize(node.operands); ++i) {
        if (inner >= 0 && is_streamed(node.operands[i]))
          streamed_along_.try_emplace(node.operands[i].buffer, node.operands[i].strides[inner]);
        if (inner >= 0 && !suits(node.operands[i], inner)) node.operands[i] = rearranged(node.operands[i], order);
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
      if (inner < 0 && node.kind == Kind::kSolve) {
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

  /// `inner`, then the dimensions that continue it in every input, so that one loop covers them all.
  static Dims contiguous_run(const Node& node, int inner) {
    Dims run = {inner};
    int64_t length = node.sizes()[inner];
    for (int dim = 0; dim < node.free_rank(); ++dim) {
      const auto continues = [&](const View& view) {
        return suits(view, inner) ? view.strides[dim] == view.strides[inner] * length : view.varies(dim);
      };
      if (std::ranges::count(run, dim) > 0 || node.reduces(dim) != node.reduces(inner)) continue;
      if (!std::ranges::all_of(node.inputs(), continues)) continue;
      run.push_back(dim);
      length *= node.sizes()[dim];
      dim = -1;
    }
    return run;
  }

  /// Whether it is a constant that does not fit in the cache.
  [[nodiscard]] bool is_streamed(const View& view) const {
    return graph_.of(view).role == Role::kConstant && view.distinct() * graph_.of(view).width() > kCacheBytes;
  }

  [[nodiscard]] double cost(const Node& node, int inner) const {
    const int64_t lanes = simd::lanes(real_type(graph_.of(node.result()).dtype));
    int64_t length = 1;
    for (const int64_t dim : contiguous_run(node, inner)) length *= node.sizes()[dim];
    const double vectors = std::ceil(static_cast<double>(length) / static_cast<double>(lanes));
    const bool in_registers = node.kind == Kind::kSolve || matmul_right_operand(node, inner);
    // Tiles cut a long row into pieces of about four vectors, so more length than that gains nothing.
    const double overhead = (kRowCost + (node.reduces(inner) ? kAcrossLanesCost : 0)) * std::max(vectors / 4, 1.0);
    const double row = in_registers ? 0.4 * std::max(vectors, 1.5) : vectors + overhead;
    double total = row * static_cast<double>(node.result().numel()) / static_cast<double>(length);

    const auto transposing = [&](const View& view) {
      return kCallCost + (kTransposeCost * static_cast<double>(view.distinct()) / static_cast<double>(lanes));
    };
    for (const View& view : node.inputs()) {
      // Constants are rearranged only once, but a second copy of a large one doubles the traffic from memory.
      const auto streamed = streamed_along_.find(view.buffer);
      if (streamed != streamed_along_.end() && streamed->second != view.strides[inner]) total += transposing(view);
      if (suits(view, inner) || graph_.of(view).role == Role::kConstant) continue;
      const auto key = copy_key(view, inner);
      if (!key || !copies_.contains(*key)) total += transposing(view);
    }
    // Readers of a long, flat product mostly vectorise along its long side, and would have to transpose it.
    const auto is_much_longer = [&](int64_t dim) {
      return node.result().varies(static_cast<int>(dim)) && node.sizes()[dim] > 2 * node.sizes()[inner];
    };
    if (in_registers && vectors >= 4 && std::ranges::any_of(node.result().dims(), is_much_longer))
      total += 0.5 * transposing(node.result());
    const auto wanted = wanted_.find(node.result().buffer);
    if (wanted != wanted_.end() && !node.reduces(inner) && node.result().strides[inner] != wanted->second) {
      total += transposing(node.result());
    }
    return total;
  }

  /// -1 if the node has no dimension to vectorise along.
  [[nodiscard]] int cheapest_inner(const Node& node) const {
    int best = -1;
    double least = std::numeric_limits<double>::infinity();
    for (int dim = node.free_rank() - 1; dim >= 0; --dim) {
      // A solve vectorises over right-hand sides that share their matrix.
      if (node.kind == Kind::kSolve && (node.operands[1].varies(dim) || !node.operands[2].varies(dim))) continue;
      if (std::ranges::none_of(node.inputs(), [&](const View& view) { return view.varies(dim); })) continue;
      if (const double candidate = cost(node, dim); candidate < least) {
        least = candidate;
        best = dim;
      }
    }
    return best;
  }

  /// All dimensions, innermost first.
  static Dims memory_order(const Node& node, int inner) {
    Dims order = inner >= 0 ? contiguous_run(node, inner) : Dims();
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
  std::unordered_map<int, int64_t> wanted_;  // for a value that is copied out whole, the stride that should be 1
  std::unordered_map<int, int64_t> streamed_along_;  // for a large constant, the stride that its first reader ran along
  std::map<CopyKey, Copy> copies_;
};

}  // namespace

void choose_layouts(Graph& graph) { Layouts(graph).run(); }

}  // namespace credence::replay
