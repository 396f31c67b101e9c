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

Term truncated(const Term& x) {
  const Term size = map(simd::Map::kFloor, map(simd::Map::kAbs, x));
  return where(map(simd::Map::kLess, x, x.number(0)), 0 - size, size);
}

/// The tensor's elements, fit to be stored as the result's dtype.
Term converted(const Operation& o, const Tensor& tensor) {
  Term term = o.stored(tensor);
  const at::ScalarType to = o.results.front().scalar_type();
  if (tensor.scalar_type() == to) return term;
  if (to == at::kInt && !tensor.is_floating_point()) return cast(cast(term, tensor.scalar_type()), to);  // wraps round
  if (!tensor.is_floating_point() || !at::isIntegralType(to, /*includeBool=*/false)) return cast(term, to);
  // C++ leaves NaN and overflow undefined in a conversion to an integer, so ATen does those.
  covered_if(to == at::kLong);
  rely_on_small(term, tensor);
  return truncated(term);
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

}  // namespace

Rules movement_rules() {
  const Rule same = [](const Operation& o) { return converted(o, o.tensor("self")); };
  Rules rules = {
      {"clone", same},          {"_to_copy", same},          {"copy", copy_from},
      {"fill", fill},           {"cat", concatenate<false>}, {"stack", concatenate<true>},
      {"eye", recorded_result}, {"arange", recorded_result},
  };
  for (const char* name : {"zero", "zeros", "ones", "full", "scalar_tensor", "zeros_like", "ones_like", "full_like",
                           "new_zeros", "new_ones", "new_full"}) {
    rules.emplace(name, recorded_element);
  }
  return rules;
}

}  // namespace credence::replay
