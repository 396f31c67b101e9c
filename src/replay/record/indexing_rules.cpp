#include <ATen/ATen.h>

#include "replay/record/rules.h"

namespace credence::replay {
namespace {

/// A vector of positions along one dimension.
struct Choice {
  int dim;
  View index;
};

/// The operands of a gather or scatter, over the space [the dense side's dimensions..., choice].
struct Indexing {
  View dense;
  View chosen;
  View index;
};

Indexing index_along(Graph& graph, Choice choice, const View& dense, const View& chosen) {
  auto& [dim, index] = choice;
  const int rank = dense.rank();
  graph.guard(index, 0, static_cast<double>(chosen.sizes[dim] - 1));
  Dims space = dense.sizes;
  space.push_back(chosen.sizes[dim]);
  for (int after = dim; after < rank; ++after) index = index.unsqueeze(1);
  return {dense.unsqueeze(rank).expand(space), chosen.unsqueeze(rank).swap(dim, rank).expand(space),
          index.expand(space)};
}

Choice choice_of(const Operation& o, int dim, const Tensor& index) {
  covered_if(index.scalar_type() == at::kLong && index.dim() == 1);
  return {dim, o.stored(index).view};
}

Choice choice_by_dim(const Operation& o) { return choice_of(o, o.dim(o.tensor("self").dim()), o.tensor("index")); }

/// Of index() and index_put(), where only one dimension has an index, and that does not count from the end.
Choice choice_by_list(const Operation& o) {
  std::optional<Choice> only;
  int dim = 0;
  for (const c10::IValue& entry : o.argument("indices").toListRef()) {
    if (entry.isTensor() && entry.toTensor().defined()) {
      covered_if(!only);
      only = choice_of(o, dim, entry.toTensor());
      covered_if(entry.toTensor().min().item<int64_t>() >= 0);
    }
    ++dim;
  }
  if (!only) throw NotCovered();
  return *only;
}

Term gathered(const Term& source, const Choice& choice) {
  Graph& graph = *source.graph;
  Dims sizes = source.view.sizes;
  sizes[choice.dim] = choice.index.sizes[0];
  const View result = graph.allocate(graph.of(source.view).dtype, sizes);
  const auto [dense, chosen, index] = index_along(graph, choice, result, source.view);
  graph.nodes.push_back({.kind = Kind::kGather, .operands = {dense, chosen, index}, .core = 1});
  return source.with(result);
}

Term scattered(const Term& base, const Term& source, const Choice& choice) {
  Graph& graph = *base.graph;
  Dims sizes = base.view.sizes;
  sizes[choice.dim] = choice.index.sizes[0];
  covered_if(source.view.sizes == sizes);
  const View result = graph.allocate(graph.of(base.view).dtype, base.view.sizes, Role::kVariable);
  const auto [dense, chosen, index] = index_along(graph, choice, source.view, result);
  graph.copy(result, base.view);
  graph.nodes.push_back({.kind = Kind::kScatterAdd, .operands = {chosen, dense, index}, .core = 1});
  return base.with(result);
}

Term index_put(const Operation& o) {
  covered_if(o.argument("accumulate").toBool());
  return scattered(o["self"], o["values"], choice_by_list(o));
}

Term flip(const Operation& o) {
  Term x = o.stored(o.tensor("self"));
  covered_if(x.view.rank() > 0);
  for (const int64_t given : o.argument("dims").toIntVector()) {
    const int dim = static_cast<int>(at::maybe_wrap_dim(given, x.view.rank()));
    x = gathered(x, {dim, o.graph.constant(at::arange(x.view.sizes[dim] - 1, -1, -1, at::kLong))});
  }
  return x;
}

/// Written out, if that takes less time than a call of ATen.
Term running_sum(const Operation& o) {
  constexpr int64_t kLongest = 32;
  const Term x = o["self"];
  const int dim = o.dim(x.view.rank());
  covered_if(x.view.sizes[dim] <= kLongest);
  const View whole = o.graph.allocate(o.graph.of(x.view).dtype, x.view.sizes, Role::kVariable);
  Term sum = x.number(0);
  for (int64_t i = 0; i < x.view.sizes[dim]; ++i) {
    sum = sum + x.with(x.view.narrow(dim, i, 1));
    o.graph.copy(whole.narrow(dim, i, 1), sum.view);
  }
  return x.with(whole);
}

}  // namespace

Rules indexing_rules() {
  using O = const Operation&;
  return {
      {"index_select", [](O o) { return gathered(o.stored(o.tensor("self")), choice_by_dim(o)); }},
      {"index", [](O o) { return gathered(o.stored(o.tensor("self")), choice_by_list(o)); }},
      {"index_add", [](O o) { return scattered(o["self"], o["source"] * o["alpha"], choice_by_dim(o)); }},
      {"index_put", index_put},
      {"_index_put_impl", index_put},
      {"flip", flip},
      {"cumsum", running_sum},
  };
}

}  // namespace credence::replay
