#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <initializer_list>
#include <span>
#include <string_view>
#include <unordered_map>

#include "replay/record/tensor_map.h"

// Rules rewrite ATen operations in the graph's few kinds of node. What has no rule is run by ATen.
namespace credence::replay {

/// Thrown by a rule that does not cover the arguments at hand.
struct NotCovered : std::exception {};

inline void covered_if(bool condition) {
  if (!condition) throw NotCovered();
}

/// A view with arithmetic that appends nodes.
struct Term {
  Graph* graph;
  View view;

  [[nodiscard]] Term with(View other) const { return {graph, std::move(other)}; }
  /// A number in this term's dtype.
  [[nodiscard]] Term number(double value) const { return with(graph->literal(value, graph->of(view).dtype)); }
};

template <class... Terms>
Term map(simd::Map op, const Term& first, const Terms&... rest) {
  return first.with(first.graph->map(op, {first.view, rest.view...}));
}

inline Term operator+(const Term& a, const Term& b) { return map(simd::Map::kAdd, a, b); }
inline Term operator-(const Term& a, const Term& b) { return map(simd::Map::kSub, a, b); }
inline Term operator*(const Term& a, const Term& b) { return map(simd::Map::kMul, a, b); }
inline Term operator/(const Term& a, const Term& b) { return map(simd::Map::kDiv, a, b); }
inline Term operator+(const Term& a, double b) { return a + a.number(b); }
inline Term operator*(const Term& a, double b) { return a * a.number(b); }
inline Term operator-(double a, const Term& b) { return b.number(a) - b; }
inline Term operator/(double a, const Term& b) { return b.number(a) / b; }
inline Term where(const Term& mask, const Term& a, const Term& b) { return map(simd::Map::kWhere, mask, a, b); }

inline Term cast(const Term& x, at::ScalarType dtype) { return x.with(x.graph->cast(x.view, dtype)); }
/// Keeps the summed dimensions, at size 1.
inline Term sum(const Term& x, const Dims& dims) { return x.with(x.graph->fold(simd::Fold::kSum, {x.view}, dims)); }
/// 0, 1, 2, ... along dimension `dim` of `like`, in its dtype.
Term positions(const Term& like, int dim);
/// Abandons any run in which an element lies outside [low, high].
void guard_between(const Term& x, double low, double high);

/// Covers the call only if `values`, which `x` stands for, are so small that doubles count them exactly, with bits to
/// spare. A guard keeps it so.
void rely_on_small(const Term& x, const Tensor& values);

/// One ATen call that has just run, as a rule sees it. Arguments go by their names in the schema.
struct Operation {
  Graph& graph;
  TensorMap& tensors;
  const c10::OperatorHandle& op;
  std::span<const c10::IValue> arguments;
  const std::vector<Tensor>& results;

  /// Whether the argument exists in this overload and is not None.
  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] const c10::IValue& argument(std::string_view name) const;
  [[nodiscard]] const Tensor& tensor(std::string_view name) const { return argument(name).toTensor(); }
  [[nodiscard]] double number(std::string_view name, double otherwise) const;
  /// The argument "dim" as a dimension of a tensor of this rank.
  [[nodiscard]] int dim(int64_t rank) const;

  /// A tensor in whichever dtype its buffer has.
  [[nodiscard]] Term stored(const Tensor& tensor) const;
  /// A tensor or number argument as a real dtype.
  [[nodiscard]] Term as(std::string_view name, at::ScalarType dtype) const;
  /// The same, in the result's dtype.
  [[nodiscard]] Term operator[](std::string_view name) const { return as(name, results.front().scalar_type()); }
  /// A tensor argument as 1 where it is not zero, and 0 elsewhere, in a real dtype.
  [[nodiscard]] Term mask(std::string_view name, std::optional<at::ScalarType> dtype = {}) const;
  /// An integer argument as doubles, if it is small.
  [[nodiscard]] Term whole(std::string_view name) const;

  void set_result(size_t index, const Term& term) const;
};

/// Gives the first result, which broadcasts to its shape, and sets any others.
using Rule = Term (*)(const Operation&);

/// By name, without "aten::", overload or the underscore of the in-place form.
using Rules = std::unordered_map<std::string_view, Rule>;

Rules elementwise_rules();
Rules reduction_rules();
Rules matrix_rules();
Rules movement_rules();
Rules indexing_rules();
Rules normalization_rules();
/// For int64 results. These come before the others.
Rules integer_rules();

/// Appends the nodes for an operation, if a rule covers it.
bool lower(const Operation& operation);

}  // namespace credence::replay
