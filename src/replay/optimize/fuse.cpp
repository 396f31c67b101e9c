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
    Fusion{Map::kAdd, 1, Map::kAdd, Map::kAddAdd},
};

void fuse(Rewriter& rewriter, Node& node) {
  for (const Fusion& fusion : kFusions) {
    if (!node.is(fusion.outer)) continue;
    const auto inlined = rewriter.inline_map(node.inputs()[fusion.position]);
    if (!inlined || inlined->op != fusion.inner) continue;
    const auto suits = [](const View& view) { return view.rank() == 0 || view.strides.back() <= 1; };
    if (!std::ranges::all_of(inlined->inputs, suits)) continue;
    node.operands.erase(node.operands.begin() + 1 + fusion.position);
    node.operands.insert(node.operands.begin() + 1, inlined->inputs.begin(), inlined->inputs.end());
    node.map = fusion.fused;
    return;
  }
}

}  // namespace

void fuse_maps(Graph& graph) {
  Rewriter rewriter(graph);
  rewriter.run([&](Node& node) {
    fuse(rewriter, node);
    rewriter.keep(std::move(node));
  });
}

}  // namespace credence::replay
