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

template <Fold kOp>
Term reduction(const Operation& o) {
  covered_if(!o.has("other"));
  const Term x = o["self"];
  return as_result(o, x, fold(kOp, o, x));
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
      {"sum", reduction<Fold::kSum>},
      {"amax", reduction<Fold::kMax>},
      {"amin", reduction<Fold::kMin>},
      {"max", reduction<Fold::kMax>},
      {"min", reduction<Fold::kMin>},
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
