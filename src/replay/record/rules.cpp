#include "replay/record/rules.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "replay/graph/library_call.h"

namespace credence::replay {

const c10::IValue& Operation::argument(std::string_view name) const {
  static const c10::IValue kNone;
  const auto index = op.schema().argumentIndexWithName(name);
  return index ? arguments[*index] : kNone;
}

bool Operation::has(std::string_view name) const {
  const c10::IValue& value = argument(name);
  return !value.isNone() && !(value.isTensor() && !value.toTensor().defined());
}

double Operation::number(std::string_view name, double otherwise) const {
  if (!has(name)) return otherwise;
  const c10::IValue& value = argument(name);
  covered_if(value.isDouble() || value.isInt() || value.isBool());
  return value.toScalar().toDouble();
}

int Operation::dim(int64_t rank) const {
  covered_if(argument("dim").isInt() && rank > 0);
  return static_cast<int>(at::maybe_wrap_dim(argument("dim").toInt(), rank));
}

Term Operation::stored(const Tensor& tensor) const {
  covered_if(kernel_type(tensor.scalar_type()) && tensor.numel() > 0);
  if (!is_number(tensor)) return {&graph, tensors.read(tensor)};
  return {&graph, graph.constant(tensor.clone())};
}

Term Operation::as(std::string_view name, at::ScalarType dtype) const {
  covered_if(is_real(dtype) && has(name));
  if (!argument(name).isTensor()) return {&graph, graph.literal(number(name, 0), dtype)};
  const Tensor& value = tensor(name);
  if (is_number(value) && !value.is_complex()) return {&graph, graph.literal(value.item<double>(), dtype)};
  return {&graph, graph.cast(stored(value).view, dtype)};
}

Term Operation::mask(std::string_view name, std::optional<at::ScalarType> dtype) const {
  const at::ScalarType own = graph.of(stored(tensor(name)).view).dtype;
  Term term = as(name, is_real(own) ? own : dtype.value_or(at::kFloat));
  if (tensor(name).scalar_type() != at::kBool) term = map(simd::Map::kNotEqual, term, term.number(0));
  return dtype ? term.with(graph.cast(term.view, *dtype)) : term;
}

void Operation::set_result(size_t index, const Term& term) const {
  const Tensor& result = results[index];
  const at::ScalarType computed = graph.of(term.view).dtype;
  // A boolean result of a rule is made of zeros and ones, so it can stay real until something needs bytes.
  const bool stays_real = result.scalar_type() == at::kBool && is_real(computed);
  graph.copy(tensors.overwrite(result, stays_real ? computed : result.scalar_type()), term.view);
}

bool lower(const Operation& operation) {
  static const Rules kRules = [] {
    Rules rules;
    for (Rules part : {elementwise_rules(), reduction_rules(), matrix_rules(), movement_rules(), indexing_rules()})
      rules.merge(part);
    return rules;
  }();

  std::string_view name = operation.op.schema().name();
  if (!name.starts_with("aten::") || operation.results.empty()) return false;
  name.remove_prefix(6);
  if (name.ends_with('_')) name.remove_suffix(1);
  const auto rule = kRules.find(name);
  if (rule == kRules.end() || (operation.results.size() > 1 && name != "linalg_cholesky_ex")) return false;
  const Tensor& result = operation.results.front();
  if (!kernel_type(result.scalar_type())) return false;
  try {
    operation.set_result(0, rule->second(operation));
    return true;
  } catch (const NotCovered&) {
    return false;  // nothing uses the nodes that the rule had appended, so they are dropped later
  }
}

}  // namespace credence::replay
