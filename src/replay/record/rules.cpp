#include "replay/record/rules.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "replay/graph/library_call.h"

namespace credence::replay {
namespace {

constexpr double kLargestWhole = 0x1p48;

}  // namespace

Term positions(const Term& like, int dim) {
  Shape shape(like.view.rank(), 1);
  shape[dim] = like.view.sizes[dim];
  return like.with(
      like.graph->constant(at::arange(shape[dim], at::dtype(like.graph->of(like.view).dtype)).view(shape)));
}

void guard_between(const Term& x, double low, double high) {
  constexpr int64_t kShort = 64;  // a guard reads this many elements sooner than two folds would
  Graph& graph = *x.graph;
  View view = x.view.compact();
  const at::ScalarType dtype = graph.of(view).dtype;
  const bool is_line = view.rank() == 0 || std::ranges::max(view.sizes) == view.numel();
  if (is_line && (dtype == at::kLong || (is_real(dtype) && view.numel() <= kShort)))
    return graph.guard(view, low, high);
  if (!is_real(dtype)) view = graph.cast(view, at::kDouble);
  for (const auto op : {simd::Fold::kMin, simd::Fold::kMax})
    graph.guard(graph.fold(op, {view}, view.dims()), low, high);
}

void rely_on_small(const Term& x, const Tensor& values) {
  const auto [least, greatest] = values.aminmax();
  covered_if(least.item<double>() >= -kLargestWhole && greatest.item<double>() <= kLargestWhole);
  guard_between(x, -kLargestWhole, kLargestWhole);
}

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
  return dtype ? cast(term, *dtype) : term;
}

Term Operation::whole(std::string_view name) const {
  Term term = as(name, at::kDouble);
  if (const auto literal = graph.of(term.view).literal) {
    covered_if(std::abs(*literal) <= kLargestWhole);
  } else if (graph.of(stored(tensor(name)).view).dtype == at::kLong) {  // what is held as a real is known to be small
    rely_on_small(term, tensor(name));
  }
  return term;
}

void Operation::set_result(size_t index, const Term& term) const {
  const Tensor& result = results[index];
  const at::ScalarType computed = graph.of(term.view).dtype;
  // A rule's booleans and integers are exact as reals, and stay so until something needs their own dtype.
  const bool stays_real = (result.scalar_type() == at::kBool || result.scalar_type() == at::kLong) && is_real(computed);
  graph.copy(tensors.overwrite(result, stays_real ? computed : result.scalar_type()), term.view);
}

bool lower(const Operation& operation) {
  static const Rules kRules = [] {
    Rules rules;
    for (Rules part : {elementwise_rules(), reduction_rules(), matrix_rules(), movement_rules(), indexing_rules(),
                       normalization_rules()})
      rules.merge(part);
    return rules;
  }();
  static const Rules kIntegerRules = integer_rules();
  static const std::set<std::string_view> kSetSeveral = {
      "linalg_cholesky_ex",        "max", "min", "native_batch_norm", "native_batch_norm_backward", "native_layer_norm",
      "native_layer_norm_backward"};

  std::string_view name = operation.op.schema().name();
  if (!name.starts_with("aten::") || operation.results.empty()) return false;
  name.remove_prefix(6);
  if (name.ends_with('_')) name.remove_suffix(1);
  const Tensor& result = operation.results.front();
  const Rules& rules = result.scalar_type() == at::kLong && kIntegerRules.contains(name) ? kIntegerRules : kRules;
  const auto rule = rules.find(name);
  if (rule == rules.end() || (operation.results.size() > 1 && !kSetSeveral.contains(name))) return false;
  if (!kernel_type(result.scalar_type())) return false;
  try {
    operation.set_result(0, rule->second(operation));
    return true;
  } catch (const NotCovered&) {
    return false;  // nothing uses the nodes that the rule had appended, so they are dropped later
  }
}

}  // namespace credence::replay
