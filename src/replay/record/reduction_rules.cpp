#include <ATen/ATen.h>

#include <algorithm>
#include <limits>

#include "replay/record/rules.h"

namespace credence::replay {
namespace {

using simd::Fold;
using simd::Map;

/// In ascending order. No list, or an empty one, means all.
Dims reduced_dims(const Operation& o, const Term& x) {
  const int rank = x.view.rank();
  const c10::IValue& argument = o.argument("dim");
  if (rank == 0) return {};
  if (argument.isInt()) return {o.dim(rank)};
  Dims dims;
  if (argument.isIntList()) {
    for (const int64_t dim : argument.toIntVector()) dims.push_back(at::maybe_wrap_dim(dim, rank));
  }
  if (dims.empty()) return x.view.dims();
  std::ranges::sort(dims);
  return dims;
}

/// Keeps the reduced dimensions at size 1.
Term fold(Fold op, const Operation& o, const Term& x) { return x.with(o.graph.fold(op, {x.view}, reduced_dims(o, x))); }

/// Drops the dimensions that were reduced in `x`, unless the call asked to keep them.
Term as_result(const Operation& o, const Term& x, Term folded) {
  if (o.results.front().dim() == folded.view.rank()) return folded;
  const Dims dims = reduced_dims(o, x);
  for (auto dim = dims.rbegin(); dim != dims.rend(); ++dim) folded.view = folded.view.drop(static_cast<int>(*dim));
  return folded;
}

/// Whether float32 can count the elements that go into one of the result's.
bool counts_in_single(const Operation& o) { return o.tensor("self").numel() / o.results.front().numel() <= 1 << 24; }

/// The first place along "dim" at which `x` is its extreme, or is NaN.
Term place_of(const Operation& o, const Term& x, const Term& extreme) {
  covered_if(counts_in_single(o));
  const Term is_it = map(Map::kMax, map(Map::kEqual, x, extreme), map(Map::kNotEqual, x, x));
  return as_result(o, x, fold(Fold::kMin, o, where(is_it, positions(x, o.dim(x.view.rank())), x.number(1 << 24))));
}

template <Fold kOp>
Term reduction(const Operation& o) {
  covered_if(!o.has("other"));
  const Term x = o["self"];
  const Term folded = fold(kOp, o, x);
  if (o.results.size() == 2) o.set_result(1, place_of(o, x, folded));
  return as_result(o, x, folded);
}

template <Fold kOp>
Term extreme_place(const Operation& o) {
  const Term x = o.as("self", o.tensor("self").scalar_type());
  return place_of(o, x, fold(kOp, o, x));
}

Term sum_or_count(const Operation& o) {
  if (o.tensor("self").scalar_type() != at::kBool || o.results.front().scalar_type() != at::kLong)
    return reduction<Fold::kSum>(o);
  const Term x = counts_in_single(o) ? o.mask("self") : o.mask("self", at::kDouble);
  return as_result(o, x, fold(Fold::kSum, o, x));
}

Term running_sum(const Operation& o) {
  const Term x = o["self"];
  const int dim = o.dim(x.view.rank());
  const int last = x.view.rank() - 1;
  View terms = x.view.compact();
  terms.sizes[dim] = x.view.sizes[dim];
  terms = terms.swap(dim, last);
  const View sums = o.graph.allocate(o.graph.of(terms).dtype, terms.sizes);
  o.graph.nodes.push_back({.kind = Kind::kRunningSum, .operands = {sums, terms}, .core = 1});
  return x.with(sums.swap(dim, last));
}

template <Fold kOp>
Term quantifier(const Operation& o) {
  covered_if(!o.argument("dim").isIntList());  // here an empty list means none
  const Term x = o.mask("self");
  return as_result(o, x, fold(kOp, o, x));
}

Term mean(const Operation& o) {
  const int64_t count = o.tensor("self").numel() / o.results.front().numel();
  return reduction<Fold::kSum>(o) * (1 / static_cast<double>(count));
}

Term log_sum_exp(const Operation& o) {
  const Term x = o["self"];
  const Term top = fold(Fold::kMax, o, x);
  const Term infinite = map(Map::kEqual, map(Map::kAbs, top), x.number(std::numeric_limits<double>::infinity()));
  const Term shift = where(infinite, x.number(0), top);
  return as_result(o, x, map(Map::kLog, fold(Fold::kSum, o, map(Map::kExp, x - shift))) + shift);
}

Term softmax(const Operation& o) {
  const Term x = o["self"];
  const Term weights = map(Map::kExp, x - fold(Fold::kMax, o, x));
  return weights * (1 / fold(Fold::kSum, o, weights));
}

Term log_softmax(const Operation& o) {
  const Term shifted = o["self"] - fold(Fold::kMax, o, o["self"]);
  return shifted - map(Map::kLog, fold(Fold::kSum, o, map(Map::kExp, shifted)));
}

Term softmax_backward(const Operation& o) {
  return (o["grad_output"] - fold(Fold::kSum, o, o["grad_output"] * o["output"])) * o["output"];
}

Term log_softmax_backward(const Operation& o) {
  return o["grad_output"] - map(Map::kExp, o["output"]) * fold(Fold::kSum, o, o["grad_output"]);
}

}  // namespace

Rules reduction_rules() {
  return {
      {"sum", sum_or_count},
      {"cumsum", running_sum},
      {"amax", reduction<Fold::kMax>},
      {"amin", reduction<Fold::kMin>},
      {"max", reduction<Fold::kMax>},
      {"min", reduction<Fold::kMin>},
      {"argmax", extreme_place<Fold::kMax>},
      {"argmin", extreme_place<Fold::kMin>},
      {"any", quantifier<Fold::kMax>},
      {"all", quantifier<Fold::kMin>},
      {"mean", mean},
      {"logsumexp", log_sum_exp},
      {"_softmax", softmax},
      {"_log_softmax", log_softmax},
      {"_softmax_backward_data", softmax_backward},
      {"_log_softmax_backward_data", log_softmax_backward},
  };
}

}  // namespace credence::replay
