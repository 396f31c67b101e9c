#include <ATen/ATen.h>

#include "replay/record/rules.h"

namespace credence::replay {
namespace {

/// For a result that depends on no tensor's contents.
Term recorded_result(const Operation& o) {
  return {&o.graph, o.graph.constant(o.results.front().clone(at::MemoryFormat::Contiguous))};
}

/// The same, when all its elements are equal.
Term recorded_element(const Operation& o) {
  const Tensor& result = o.results.front();
  const Tensor first = result.as_strided({}, {});
  if (!is_real(result.scalar_type())) return {&o.graph, o.graph.constant(first.clone())};
  return {&o.graph, o.graph.literal(first.item<double>(), result.scalar_type())};
}

/// The tensor's elements, fit to be stored as the result's dtype.
Term converted(const Operation& o, const Tensor& tensor) {
  const Term term = o.stored(tensor);
  const at::ScalarType to = o.results.front().scalar_type();
  // C++ leaves NaN and overflow undefined in a conversion to an integer, so ATen does those.
  covered_if(!tensor.is_floating_point() || !at::isIntegralType(to, /*includeBool=*/false));
  return tensor.scalar_type() == to ? term : term.with(o.graph.cast(term.view, to));
}

Term copy_from(const Operation& o) {
  Term source = converted(o, o.tensor("src"));
  while (source.view.rank() > o.results.front().dim()) source.view = source.view.drop(0);
  return source;
}

Term fill(const Operation& o) {
  return o.argument("value").isTensor() ? converted(o, o.tensor("value")) : recorded_element(o);
}

template <bool kStack>
Term concatenate(const Operation& o) {
  const Tensor& result = o.results.front();
  const int dim = o.dim(result.dim());
  const View whole = o.graph.allocate(result.scalar_type(), Dims(result.sizes()), Role::kVariable);
  int64_t start = 0;
  for (const Tensor& piece : o.argument("tensors").toTensorVector()) {
    if (piece.numel() == 0) continue;
    View view = converted(o, piece).view;
    if (kStack) view = view.unsqueeze(dim);
    o.graph.copy(whole.narrow(dim, start, view.sizes[dim]), view);
    start += view.sizes[dim];
  }
  return {&o.graph, whole};
}

/// The operands of a gather or scatter along `dim`, over the space [the dense side's dimensions..., choice].
struct Indexing {
  View dense;
  View chosen;
  View index;
};

Indexing index_along(const Operation& o, int dim, const View& dense, const View& chosen) {
  covered_if(o.tensor("index").scalar_type() == at::kLong && o.tensor("index").dim() == 1);
  const int rank = dense.rank();
  View index = o.stored(o.tensor("index")).view;
  o.graph.guard(index, 0, static_cast<double>(chosen.sizes[dim] - 1));
  Dims space = dense.sizes;
  space.push_back(chosen.sizes[dim]);
  for (int after = dim; after < rank; ++after) index = index.unsqueeze(1);
  return {dense.unsqueeze(rank).expand(space), chosen.unsqueeze(rank).swap(dim, rank).expand(space),
          index.expand(space)};
}

Term index_select(const Operation& o) {
  const Term source = o.stored(o.tensor("self"));
  const int dim = o.dim(source.view.rank());
  const View result = o.graph.allocate(o.graph.of(source.view).dtype, Dims(o.results.front().sizes()));
  const auto [dense, chosen, index] = index_along(o, dim, result, source.view);
  o.graph.nodes.push_back({.kind = Kind::kGather, .operands = {dense, chosen, index}, .core = 1});
  return source.with(result);
}

Term index_add(const Operation& o) {
  const Term base = o["self"];
  const Term source = o["source"] * o["alpha"];
  covered_if(source.view.rank() == base.view.rank());
  const View result = o.graph.allocate(o.graph.of(base.view).dtype, base.view.sizes, Role::kVariable);
  const auto [dense, chosen, index] = index_along(o, o.dim(result.rank()), source.view, result);
  o.graph.copy(result, base.view);
  o.graph.nodes.push_back({.kind = Kind::kScatterAdd, .operands = {chosen, dense, index}, .core = 1});
  return base.with(result);
}

}  // namespace

Rules movement_rules() {
  const Rule same = [](const Operation& o) { return converted(o, o.tensor("self")); };
  Rules rules = {
      {"clone", same},
      {"_to_copy", same},
      {"copy", copy_from},
      {"fill", fill},
      {"cat", concatenate<false>},
      {"stack", concatenate<true>},
      {"index_select", index_select},
      {"index_add", index_add},
      {"eye", recorded_result},
      {"arange", recorded_result},
  };
  for (const char* name : {"zero", "zeros", "ones", "full", "scalar_tensor", "zeros_like", "ones_like", "full_like",
                           "new_zeros", "new_ones", "new_full"}) {
    rules.emplace(name, recorded_element);
  }
  return rules;
}

}  // namespace credence::replay
