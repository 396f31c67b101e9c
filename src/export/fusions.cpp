#include "export/fusions.h"

#include <ATen/ATen.h>
#include <ATen/TensorGeometry.h>
#include <torch/csrc/jit/ir/alias_analysis.h>
#include <torch/csrc/jit/passes/dead_code_elimination.h>

#include <algorithm>
#include <cfloat>

namespace credence::script {
namespace {

namespace jit = torch::jit;

/// What the trace saw of a real tensor.
struct Seen {
  Shape sizes;
  at::TensorOptions options;
  bool is_contiguous;
};

std::optional<Seen> seen(const jit::Value* value) {
  const auto type = value->type()->cast<c10::TensorType>();
  if (!type || !type->isComplete() || !at::isFloatingType(*type->scalarType())) return std::nullopt;
  const Shape sizes = *type->sizes().concrete_sizes();
  return Seen{sizes, at::dtype(*type->scalarType()).device(*type->device()),
              at::geometry_is_contiguous(sizes, *type->strides().concrete_sizes())};
}

bool has_dtype(const jit::Value* value, const Seen& like) {
  const auto own = seen(value);
  return own && own->options.dtype() == like.options.dtype();
}

/// A constant that is a real number, or a tensor of one without dimensions.
std::optional<double> number_in(const jit::Value* value) {
  const c10::IValue known = jit::toIValue(value).value_or(c10::IValue());
  if (known.isDouble() || known.isInt()) return known.toScalar().toDouble();
  const bool is_one = known.isTensor() && known.toTensor().defined() && known.toTensor().dim() == 0;
  return is_one && known.toTensor().is_floating_point() ? std::optional(known.toTensor().item<double>()) : std::nullopt;
}

/// The length of the last dimension, if that is all that the node sums.
std::optional<int64_t> summed_length(const jit::Node* node) {
  if (node->kind() != jit::aten::sum || node->inputs().size() != 4 || !node->input(3)->mustBeNone()) return {};
  const auto input = seen(node->input(0));
  const jit::Node* dims = node->input(1)->node();
  if (!input || input->sizes.size() < 2 || dims->kind() != jit::prim::ListConstruct || dims->inputs().size() != 1)
    return {};
  const std::optional<double> dim = number_in(dims->input());
  const bool is_last = dim == -1 || dim == static_cast<double>(input->sizes.size() - 1);
  return is_last ? std::optional(input->sizes.back()) : std::nullopt;
}

/// `number - tensor` and `number / tensor` fill a whole tensor with the number.
void unfill_operand(jit::Node* node) {
  if (node->kind() != jit::aten::sub && node->kind() != jit::aten::div) return;
  const jit::Node* full = node->input(0)->node();
  if (full->kind() != jit::aten::full_like) return;
  const jit::Value* like = full->input(0);
  if (like->node()->kind() == jit::aten::empty_like) like = like->node()->input(0);
  const auto result = seen(node->output());
  const auto number = number_in(full->input(1));
  if (like != node->input(1) || !number || !result || !has_dtype(like, *result)) return;
  node->replaceInput(0, node->owningGraph()->insertConstant(at::scalar_tensor(*number, result->options)));
}

/// c + a b and c - a b, in one pass.
jit::Value* with_product(jit::Node* node) {
  const auto result = seen(node->output());
  if (!result || node->inputs().size() != 3 || number_in(node->input(2)) != 1) return nullptr;
  const double sign = node->kind() == jit::aten::add ? 1 : -1;
  jit::Graph& graph = *node->owningGraph();
  for (const size_t side : {1, 0}) {
    jit::Node* product = node->input(side)->node();
    if (product->kind() != jit::aten::mul || product->output()->uses().size() != 1 || (side == 0 && sign < 0)) continue;
    const auto whole = seen(product->output());
    jit::Value* other = node->input(1 - side);
    if (!whole || whole->sizes != result->sizes || !has_dtype(other, *result) || !has_dtype(product->input(0), *result))
      continue;
    if (const auto factor = number_in(product->input(1)); factor && std::abs(*factor) <= FLT_MAX)
      return graph.insert(jit::aten::add, {other, product->input(0)}, {{"alpha", sign * *factor}});
    // ATen vectorises a loop in which at most one operand stands still.
    const auto stands_still = [&](const jit::Value* value) {
      const Shape sizes = seen(value)->sizes;
      return sizes.empty() || sizes.back() == 1;
    };
    const std::array operands{other, product->input(0), product->input(1)};
    if (!has_dtype(operands[2], *result)) continue;
    if (!stands_still(node->output()) && std::ranges::count_if(operands, stands_still) > 1) continue;
    return graph.insert(jit::aten::addcmul, {operands[0], operands[1], operands[2]}, {{"value", sign}});
  }
  return nullptr;
}

jit::Value* as_slice(jit::Node* node) {
  const auto start = jit::constant_as<int64_t>(node->input(2));
  const auto length = jit::constant_as<int64_t>(node->input(3));
  if (start.value_or(-1) < 0 || !length) return nullptr;
  return node->owningGraph()->insert(jit::aten::slice, {node->input(0), node->input(1), *start, *start + *length});
}

/// The bias is then added in place, where linear() would transpose, expand and copy.
jit::Value* as_product(jit::Node* node) {
  const auto input = seen(node->input(0));
  const auto weight = jit::constant_as<Tensor>(node->input(1));
  if (!input || input->sizes.size() != 2 || !weight || weight->dim() != 2) return nullptr;
  jit::Graph& graph = *node->owningGraph();
  jit::Value* product = graph.insert(jit::aten::mm, {node->input(0), graph.insertConstant(weight->t().contiguous())});
  product->setType(node->output()->type());
  return node->input(2)->mustBeNone() ? product : graph.insert(jit::aten::add, {product, node->input(2)});
}

/// The sum over k of weights [n, k, 1] times values [n, k, e], as for a mixture's moments.
jit::Value* as_weighted_sum(jit::Node* node) {
  jit::Node* product = node->input(0)->node();
  const auto result = seen(node->output());
  if (!result || product->kind() != jit::aten::mul || product->output()->uses().size() != 1) return nullptr;
  jit::Node* column = product->inputs()[0]->node();
  if (node->inputs().size() != 4 || column->kind() != jit::aten::unsqueeze || number_in(column->input(1)) != -1 ||
      jit::toIValue(node->input(1)) != c10::IValue(Shape{-2}) || !has_dtype(column->output(), *result) ||
      !has_dtype(product->inputs()[1], *result))
    return nullptr;
  const Shape sizes = seen(product->inputs()[1])->sizes;
  if (sizes.size() != 3 || result->sizes.size() != 2 || seen(column->output())->sizes != Shape{sizes[0], sizes[1], 1})
    return nullptr;
  jit::Graph& graph = *node->owningGraph();
  jit::Value* row = graph.insert(jit::aten::unsqueeze, {column->input(0), -2});
  return graph.insert(jit::aten::squeeze, {graph.insert(jit::aten::bmm, {row, node->input(0)->node()->input(1)}), -2});
}

/// What it was before it was squeezed.
jit::Value* unsqueezed(jit::Node* node) {
  jit::Node* before = node->input(0)->node();
  const bool undoes = before->kind() == jit::aten::squeeze && before->input(0)->node()->kind() == jit::aten::bmm &&
                      number_in(before->inputs().back()) == -2 && number_in(node->input(1)) == -2 &&
                      seen(node->output()) && seen(node->output())->sizes.size() == 3;
  return undoes ? before->input(0) : nullptr;
}

/// ATen has no vector loop for these functions on a slice of each row.
void gather_input(jit::Node* node) {
  const std::array kinds{jit::aten::softplus, jit::aten::sigmoid, jit::aten::log_sigmoid};
  const auto type = std::ranges::count(kinds, node->kind()) > 0 ? seen(node->input(0)) : std::nullopt;
  if (!type || type->is_contiguous || type->sizes.back() >= 16) return;
  node->replaceInput(0, node->owningGraph()->insert(jit::aten::contiguous, {node->input(0)}));
}

/// Whether the value has one use, and memory that no other value shows.
bool is_spare(const jit::Value* value) {
  const std::array sources{jit::aten::add,    jit::aten::sub, jit::aten::mul,    jit::aten::mm,
                           jit::aten::matmul, jit::aten::neg, jit::aten::addcmul};
  const jit::Node* node = value->node();
  if (value->uses().size() != 1) return false;
  // The model itself may have added to a view.
  if (node->kind() == jit::aten::add_ || node->kind() == jit::aten::sub_) return is_spare(node->input(0));
  return std::ranges::count(sources, node->kind()) > 0;
}

/// Writes over a tensor that nothing else reads. Autograd needs neither these results nor these inputs, so a file's
/// gradients still work.
jit::Value* in_place(jit::Node* node) {
  const std::array writers{jit::aten::add,  jit::aten::sub,     jit::aten::relu,
                           jit::aten::tanh, jit::aten::sigmoid, jit::aten::exp};
  if (std::ranges::count(writers, node->kind()) == 0) return nullptr;
  const jit::Value* input = node->input(0);
  const auto result = seen(node->output());
  if (!result || !has_dtype(input, *result) || seen(input)->sizes != result->sizes || !is_spare(input)) return nullptr;
  jit::Graph& graph = *node->owningGraph();
  const auto kind = c10::Symbol::fromQualString(node->kind().toQualString() + std::string("_"));
  return graph.insertNode(graph.create(kind, node->inputs()))->output();
}

jit::Value* quicker_form(jit::Node* node) {
  if (node->kind() == jit::aten::square && seen(node->input()))
    return node->owningGraph()->insert(jit::aten::mul, {node->input(), node->input()});
  if (node->kind() == jit::aten::add || node->kind() == jit::aten::sub) return with_product(node);
  if (node->kind() == jit::aten::linear) return as_product(node);
  if (node->kind() == jit::aten::sum) return as_weighted_sum(node);
  if (node->kind() == jit::aten::unsqueeze) return unsqueezed(node);
  return node->kind() == jit::aten::narrow ? as_slice(node) : nullptr;
}

void replace(jit::Node* node, jit::Value* value) {
  node->output()->replaceAllUsesWith(value->setType(node->output()->type()));
}

}  // namespace

void multiply_short_sums(const Graph& graph, const Graph& at_other_size) {
  constexpr int64_t kLongest = 32;
  const std::vector<jit::Node*> nodes(graph->nodes().begin(), graph->nodes().end());
  const std::vector<jit::Node*> others(at_other_size->nodes().begin(), at_other_size->nodes().end());
  if (!std::ranges::equal(nodes, others, {}, &jit::Node::kind, &jit::Node::kind)) return;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto length = summed_length(nodes[i]);
    if (!length || *length < 2 || *length > kLongest || length != summed_length(others[i])) continue;
    const jit::WithInsertPoint here(nodes[i]);
    const Shape shape = nodes[i]->get<bool>(jit::attr::keepdim) == true ? Shape{*length, 1} : Shape{*length};
    jit::Value* ones = graph->insertConstant(at::ones(shape, seen(nodes[i]->input(0))->options));
    replace(nodes[i], graph->insert(jit::aten::matmul, {nodes[i]->input(0), ones}));
  }
}

void fuse_operations(const Graph& graph) {
  const std::vector<jit::Node*> nodes(graph->nodes().begin(), graph->nodes().end());
  // A product is moved to its sum, so its factors must not change in between.
  const jit::AliasDb aliases(graph);
  if (std::ranges::any_of(nodes, [&](jit::Node* node) { return aliases.isMutable(node); })) return;
  for (jit::Node* node : nodes) {
    const jit::WithInsertPoint here(node);
    unfill_operand(node);
    gather_input(node);
    if (jit::Value* value = quicker_form(node)) replace(node, value);
  }
  jit::EliminateDeadCode(graph);
}

void reuse_memory(const Graph& graph) {
  for (auto node = graph->nodes().begin(); node != graph->nodes().end(); ++node) {
    const jit::WithInsertPoint here(*node);
    if (jit::Value* value = in_place(*node)) {
      replace(*node, value);
      node.destroyCurrent();
    }
  }
}

}  // namespace credence::script
