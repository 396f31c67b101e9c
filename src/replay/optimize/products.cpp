#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "replay/optimize/passes.h"
#include "replay/optimize/rewriter.h"

namespace credence::replay {
namespace {

// Autograd's chain rule multiplies one large gradient by many small factors and then sums it. Regrouped, the large
// tensor is passed over once.
class Products {
 public:
  explicit Products(Graph& graph) : graph_(graph), rewriter_(graph) {
    for (const Node& node : graph.nodes) {
      if (is_sum(node) || node.is(simd::Map::kMul)) continue;
      for (const View& input : node.inputs()) needed_whole_.insert(input.buffer);
    }
  }

  void run() {
    rewriter_.run([&](Node& node) {
      if (node.is(simd::Map::kAdd) && chain_products(node)) return;
      if (!is_sum(node) && !node.is(simd::Map::kMul)) return rewriter_.keep(std::move(node));
      Factors factors;
      for (const View& input : node.inputs()) collect(input, factors);
      const bool is_needed = needed_whole_.contains(node.result().buffer);
      const View result = is_sum(node) ? sum(node, factors)
                          : is_needed  ? multiply(factors, 1).front()
                                       : as_multiple(factors);
      if (is_needed) needed_whole_.insert(result.buffer);
      rewriter_.redirect(node.result(), result);
    });
  }

 private:
  using Factors = c10::SmallVector<View, 3>;

  /// Long chains gain nothing more, and the search for the best pair is quadratic.
  static constexpr size_t kMostFactors = 12;

  static bool is_sum(const Node& node) { return node.kind == Kind::kFold && node.fold == simd::Fold::kSum; }

  /// (a b + c d) + e takes three passes, but a b + (c d + e) fuses into two.
  bool chain_products(const Node& node) {
    const auto is_product = [&](const View& view) {
      const auto inlined = rewriter_.inline_map(view);
      return inlined && inlined->op == simd::Map::kMul;
    };
    for (const int side : {0, 1}) {
      const auto inner = rewriter_.inline_map(node.inputs()[side]);
      const View& other = node.inputs()[1 - side];
      if (!inner || inner->op != simd::Map::kAdd || !std::ranges::all_of(inner->inputs, is_product)) continue;
      if (is_product(other)) continue;
      const View rest = graph_.map(simd::Map::kAdd, {inner->inputs[1], other});
      rewriter_.redirect(node.result(), graph_.map(simd::Map::kAdd, {inner->inputs[0], rest}));
      return true;
    }
    return false;
  }

  /// A multiple of a tensor that only other products read need not be formed, however many of them there are.
  bool collect_multiple(const View& view, Factors& factors) {
    const auto inlined =
        needed_whole_.contains(view.buffer) ? std::nullopt : rewriter_.inline_shared_map(view.compact());
    if (!inlined || inlined->op != simd::Map::kMul) return false;
    if (std::ranges::none_of(inlined->inputs, [&](const View& input) { return graph_.of(input).literal.has_value(); }))
      return false;
    for (const View& input : inlined->inputs) {
      // Each reader can fuse the last multiplication for nothing, but would repeat those behind it.
      const auto last = rewriter_.inline_map(input.compact());
      for (const View& factor : last && last->op == simd::Map::kMul ? last->inputs : Factors{input}) {
        factors.push_back(factor.expand(view.sizes));
        rewriter_.share(factor);
      }
    }
    return true;
  }

  void collect(const View& view, Factors& factors, size_t depth = 0) {
    // A broadcast product is taken apart too, since its factors may belong on different sides of a sum.
    const auto inlined = factors.size() + depth < kMostFactors ? rewriter_.inline_map(view.compact()) : std::nullopt;
    if (!inlined || inlined->op != simd::Map::kMul) {
      if (!collect_multiple(view, factors)) factors.push_back(view);
      return;
    }
    for (const View& input : inlined->inputs) collect(input.expand(view.sizes), factors, depth + 1);
  }

  /// The elements in the product of two factors; none if it is a constant.
  [[nodiscard]] int64_t product_size(const View& a, const View& b) const {
    if (graph_.of(a).role == Role::kConstant && graph_.of(b).role == Role::kConstant) return 0;
    int64_t size = 1;
    for (int dim = 0; dim < a.rank(); ++dim) size *= a.varies(dim) || b.varies(dim) ? a.sizes[dim] : 1;
    return size;
  }

  /// Multiplies the cheapest pair until `count` factors are left.
  Factors multiply(Factors factors, size_t count) {
    while (factors.size() > count) {
      std::pair<size_t, size_t> best{0, 1};
      const auto cost = [&](size_t i, size_t j) {
        return std::pair(product_size(factors[i], factors[j]), factors[i].distinct() + factors[j].distinct());
      };
      for (size_t j = 1; j < factors.size(); ++j) {
        for (size_t i = 0; i < j; ++i) {
          if (cost(i, j) < cost(best.first, best.second)) best = {i, j};
        }
      }
      factors[best.first] = multiply(factors[best.first], factors[best.second]);
      factors.erase(factors.begin() + best.second);
    }
    return factors;
  }

  View multiply(const View& a, const View& b) {
    const auto first = graph_.of(a).literal;
    const auto second = graph_.of(b).literal;
    if (first && second) return graph_.literal(*first * *second, graph_.of(a).dtype).expand(a.sizes);
    return graph_.map(simd::Map::kMul, {a, b});
  }

  /// The product with its literals applied last, where collect_multiple() finds them, unless a factor is so small that
  /// it can take them for nothing.
  View as_multiple(const Factors& factors) {
    Factors literals;
    Factors others;
    for (const View& factor : factors) (graph_.of(factor).literal ? literals : others).push_back(factor);
    const auto is_small = [](const View& factor) { return 8 * factor.distinct() <= factor.numel(); };
    if (literals.empty() || others.empty() || std::ranges::any_of(others, is_small))
      return multiply(factors, 1).front();
    return multiply(multiply(others, 1).front(), multiply(literals, 1).front());
  }

  View sum(const Node& node, const Factors& factors) {
    Dims dims;
    Dims kept = node.sizes();
    for (int dim = 0; dim < node.free_rank(); ++dim) {
      if (!node.reduces(dim)) continue;
      dims.push_back(dim);
      kept[dim] = 1;
    }
    Factors inside;
    Factors outside;
    for (View factor : factors) {
      if (std::ranges::any_of(dims, [&](int64_t dim) { return factor.varies(static_cast<int>(dim)); })) {
        inside.push_back(factor);
      } else {
        factor.sizes = kept;
        outside.push_back(factor);
      }
    }
    if (!outside.empty()) {
      // c (a + b) is not c a + c b if c is infinite.
      outside = multiply(outside, 1);
      if (!std::isfinite(graph_.of(outside.front()).literal.value_or(NAN))) graph_.guard_finite(outside.front());
    }
    outside.push_back(graph_.fold(node.fold, multiply(inside, 2), dims));
    return multiply(outside, 1).front();
  }

  Graph& graph_;
  Rewriter rewriter_;
  std::unordered_set<int> needed_whole_;  // buffers that something other than a product reads
};

}  // namespace

void regroup_products(Graph& graph) { Products(graph).run(); }

}  // namespace credence::replay
