#include <algorithm>

#include "replay/optimize/passes.h"
#include "replay/optimize/rewriter.h"

namespace credence::replay {
namespace {

using simd::Map;

/// outer(..., inner(a, b), ...) with the inner map at `position` is fused(a, b, the other input).
struct Fusion {
  Map outer;
  int position;
  Map inner;
  Map fused;
};

constexpr std::array kFusions = {
    Fusion{Map::kExp, 0, Map::kSub, Map::kExpSub},    Fusion{Map::kAdd, 0, Map::kMul, Map::kMulAdd},
    Fusion{Map::kAdd, 1, Map::kMul, Map::kMulAdd},    Fusion{Map::kSub, 0, Map::kMul, Map::kMulSub},
    Fusion{Map::kSub, 1, Map::kMul, Map::kNegMulAdd}, Fusion{Map::kMul, 0, Map::kMul, Map::kMulMul},
    Fusion{Map::kMul, 1, Map::kMul, Map::kMulMul},    Fusion{Map::kMul, 0, Map::kSub, Map::kSubMul},
    Fusion{Map::kMul, 1, Map::kSub, Map::kSubMul},    Fusion{Map::kAdd, 0, Map::kAdd, Map::kAddAdd},
    Fusion{Map::kAdd, 1, Map::kAdd, Map::kAddAdd},    Fusion{Map::kExp, 0, Map::kMul, Map::kExpMul},
};

bool is_fixed(const View& view) { return view.rank() == 0 || view.strides.back() == 0; }

bool suit_kernels(std::span<const View> inputs) {
  return std::ranges::all_of(inputs, [](const View& view) { return is_fixed(view) || view.strides.back() == 1; });
}

void fuse_into_map(Rewriter& rewriter, Node& node) {
  for (const Fusion& fusion : kFusions) {
    if (!node.is(fusion.outer)) continue;
    const auto inlined = rewriter.inline_map(node.inputs()[fusion.position]);
    if (!inlined || inlined->op != fusion.inner || !suit_kernels(inlined->inputs)) continue;
    node.operands.erase(node.operands.begin() + 1 + fusion.position);
    node.operands.insert(node.operands.begin() + 1, inlined->inputs.begin(), inlined->inputs.end());
    node.map = fusion.fused;
    return;
  }
}

/// A sum of squared differences need not store them.
void fuse_into_squares(Graph& graph, Rewriter& rewriter, Node& node) {
  auto inlined = rewriter.inline_map(node.operands[1], /*uses=*/2);
  if (!inlined || (inlined->op != Map::kSub && inlined->op != Map::kSubMul) || !suit_kernels(inlined->inputs)) return;
  auto& terms = inlined->inputs;
  if (is_fixed(terms[0])) std::swap(terms[0], terms[1]);
  if (is_fixed(terms[0])) return;
  if (terms.size() == 2) terms.push_back(graph.literal(1, graph.of(terms[0]).dtype).expand(node.sizes()));
  node.operands.resize(1);
  node.operands.append(terms);
  node.fold = simd::Fold::kSquares;
}

/// Nor need a sum of products of up to three factors store any.
void fuse_into_product(Rewriter& rewriter, Node& node) {
  for (const View& input : node.inputs()) {
    auto inlined = rewriter.inline_map(input);
    if (!inlined || (inlined->op != Map::kMul && inlined->op != Map::kMulMul) || !suit_kernels(inlined->inputs))
      continue;
    auto& factors = inlined->inputs;
    for (const View& other : node.inputs()) {
      if (&other != &input) factors.push_back(other);
    }
    if (factors.size() > 3 || std::ranges::stable_partition(factors, std::not_fn(is_fixed)).size() > 1) continue;
    node.operands.resize(1);
    node.operands.append(factors);
    return;
  }
}

void fuse_into_sum(Graph& graph, Rewriter& rewriter, Node& node) {
  if (node.kind != Kind::kFold || node.fold != simd::Fold::kSum || matmul_right_operand(node, node.free_rank() - 1))
    return;
  const bool is_square = node.operands.size() == 3 && node.operands[1] == node.operands[2];
  is_square ? fuse_into_squares(graph, rewriter, node) : fuse_into_product(rewriter, node);
}

}  // namespace

void fuse_maps(Graph& graph) {
  Rewriter rewriter(graph);
  rewriter.run([&](Node& node) {
    fuse_into_map(rewriter, node);
    fuse_into_sum(graph, rewriter, node);
    rewriter.keep(std::move(node));
  });
}

}  // namespace credence::replay
