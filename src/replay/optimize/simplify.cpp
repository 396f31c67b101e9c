#include <c10/util/hash.h>

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "replay/optimize/passes.h"
#include "replay/optimize/rewriter.h"

namespace credence::replay {
namespace {

using simd::Map;

template <class T>
double evaluate_literals(Map op, const Graph& graph, std::span<const View> inputs) {
  std::array<T, simd::kMaxOperands> values{};
  std::array<void*, simd::kMaxOperands> data{};
  for (size_t i = 0; i < data.size(); ++i) data[i] = &values[i];
  for (size_t i = 0; i < inputs.size(); ++i) values[i + 1] = static_cast<T>(graph.of(inputs[i]).literal.value_or(0));
  const simd::Type type = real_type(c10::CppTypeToScalarType<T>::value);
  simd::map_kernel(type, op, (1U << inputs.size()) - 1)({}, data.data(), false);
  return values[0];
}

class Simplifier {
 public:
  explicit Simplifier(Graph& graph) : graph_(graph), rewriter_(graph) {}

  void run() {
    rewriter_.run([&](Node& node) {
      appended_from_ = graph_.nodes.size();
      const bool makes_value = node.results == 1 && graph_.of(node.result()).role == Role::kValue;
      if (node.kind == Kind::kMap) return rewriter_.redirect(node.result(), simplest_map(node.map, node.inputs()));
      if (node.kind == Kind::kFold) return rewriter_.redirect(node.result(), simplest_fold(node));
      if (node.kind == Kind::kCopy && makes_value) {
        return rewriter_.redirect(node.result(),
                                  reuse(graph_.cast(node.inputs().front(), graph_.of(node.result()).dtype)));
      }
      if (node.kind == Kind::kGuard && find_twin(node)) return;
      if (node.kind == Kind::kGather || node.kind == Kind::kSolve) {
        if (const auto twin = find_twin(node)) return rewriter_.redirect(node.result(), *twin);
      }
      rewriter_.keep(std::move(node));
    });
  }

 private:
  [[nodiscard]] bool equals(const View& view, double value) const { return graph_.of(view).literal == value; }

  /// What the view is the negative of, or else the view.
  View up_to_sign(const View& view) {
    const auto inlined = rewriter_.inline_shared_map(view);
    return inlined && inlined->op == Map::kMul && equals(inlined->inputs[1], -1) ? inlined->inputs[0] : view;
  }

  View simplest_map(Map op, std::span<const View> inputs) {
    const at::ScalarType dtype = graph_.of(inputs[0]).dtype;
    if (std::ranges::all_of(inputs, [&](const View& view) { return graph_.of(view).literal.has_value(); })) {
      const auto evaluate = dtype == at::kFloat ? evaluate_literals<float> : evaluate_literals<double>;
      return graph_.literal(evaluate(op, graph_, inputs), dtype);
    }
    if (op == Map::kWhere && graph_.of(inputs[0]).literal) return equals(inputs[0], 0) ? inputs[2] : inputs[1];
    c10::SmallVector<View, 3> operands(inputs.begin(), inputs.end());
    if (op == Map::kDecay || op == Map::kAbs) operands[0] = up_to_sign(operands[0]);
    if (op == Map::kAdd || op == Map::kMul) {
      // One order for both spellings: a literal last, otherwise by buffer.
      const auto rank = [&](const View& view) { return std::pair(graph_.of(view).literal.has_value(), view.buffer); };
      if (rank(operands[1]) < rank(operands[0])) std::swap(operands[0], operands[1]);
    }
    if ((op == Map::kMul || op == Map::kDiv) && equals(operands[1], 1)) return operands[0];
    if ((op == Map::kAdd || op == Map::kSub) && equals(operands[1], 0)) return operands[0];
    if (op == Map::kAdd && operands[0] == operands[1]) {
      return reuse(graph_.map(Map::kMul, {operands[0], graph_.literal(2, dtype)}));
    }
    return reuse(graph_.map(op, operands));
  }

  View simplest_fold(const Node& node) {
    Dims dims;
    for (int dim = 0; dim < node.free_rank(); ++dim) {
      if (node.reduces(dim)) dims.push_back(dim);
    }
    return reuse(graph_.fold(node.fold, {node.inputs().begin(), node.inputs().end()}, dims));
  }

  /// If the node just appended to make `view` repeats an earlier one, the same view of that one's result.
  View reuse(const View& view) {
    if (graph_.nodes.size() == appended_from_) return view;
    const Node& node = graph_.nodes.back();
    const auto twin = find_twin(node);
    return twin ? through(view, node.result(), *twin).value_or(view) : view;
  }

  /// The result of an earlier node that did the same work, in this node's iteration space. Otherwise notes this one.
  std::optional<View> find_twin(const Node& node) {
    if (!std::ranges::all_of(node.inputs(), [&](const View& view) { return rewriter_.is_settled(view); }))
      return std::nullopt;
    // The same work may be spelt with its dimensions in any order.
    Dims order = node.result().dims();
    const auto goes_before = [&](int64_t a, int64_t b) {
      for (const View& view : node.inputs()) {
        if (view.strides[a] != view.strides[b]) return view.strides[a] > view.strides[b];
      }
      return a < b;
    };
    std::sort(order.begin(), order.end() - node.core, goes_before);

    std::vector<int64_t> key;
    key.reserve(9 + ((node.operands.size() + 1) * (order.size() + 2)));
    key = {static_cast<int64_t>(node.kind),  static_cast<int64_t>(node.map),
           static_cast<int64_t>(node.fold),  static_cast<int64_t>(graph_.of(node.result()).dtype),
           static_cast<int64_t>(node.upper), static_cast<int64_t>(node.unit_diagonal),
           std::bit_cast<int64_t>(node.low), std::bit_cast<int64_t>(node.high),
           std::ssize(node.operands)};
    for (const View& view : node.inputs()) key.insert(key.end(), {view.buffer, view.offset});
    for (const int64_t dim : order) {
      key.insert(key.end(), {node.sizes()[dim], static_cast<int64_t>(node.reduces(static_cast<int>(dim)))});
      for (const View& view : node.inputs()) key.push_back(view.strides[dim]);
    }
    const auto [entry, is_new] = done_.try_emplace(std::move(key), node.result().permute(order));
    if (is_new) return std::nullopt;
    View twin = entry->second;
    for (size_t i = 0; i < order.size(); ++i) {
      twin.sizes[order[i]] = entry->second.sizes[i];
      twin.strides[order[i]] = entry->second.strides[i];
    }
    return twin;
  }

  Graph& graph_;
  Rewriter rewriter_;
  std::unordered_map<std::vector<int64_t>, View, c10::hash<std::vector<int64_t>>> done_;
  size_t appended_from_ = 0;
};

}  // namespace

void simplify(Graph& graph) { Simplifier(graph).run(); }

}  // namespace credence::replay
