#include "export/tracing.h"

#include <fmt/format.h>
#include <torch/csrc/jit/frontend/tracer.h>
#include <torch/csrc/jit/passes/common_subexpression_elimination.h>
#include <torch/csrc/jit/passes/constant_propagation.h>
#include <torch/csrc/jit/passes/dead_code_elimination.h>
#include <torch/csrc/jit/passes/remove_mutation.h>
#include <torch/csrc/jit/runtime/graph_executor.h>

#include <algorithm>
#include <ranges>

namespace credence::script {
namespace {

namespace jit = torch::jit;

/// Each node's kind, with its value if it is a constant that could be a size.
std::vector<std::pair<c10::Symbol, std::optional<int64_t>>> outline(const Graph& graph) {
  std::vector<std::pair<c10::Symbol, std::optional<int64_t>>> nodes;
  for (const jit::Node* node : graph->nodes()) {
    const bool is_int = node->kind() == jit::prim::Constant && node->hasAttribute(jit::attr::value) &&
                        node->kindOf(jit::attr::value) == jit::AttributeKind::i;
    nodes.emplace_back(node->kind(), is_int ? std::optional(node->i(jit::attr::value)) : std::nullopt);
  }
  return nodes;
}

}  // namespace

Graph trace(const Body& body, const TensorGroup& inputs, const std::vector<Tensor>& weights) {
  const auto no_name = [](const Tensor&) { return std::string(); };
  const auto run = [&](const jit::Stack& stack) {
    TensorGroup in;
    for (size_t i = 0; i < inputs.size(); ++i) in.push_back(stack[i].toTensor());
    const TensorGroup out = body(in);
    return jit::Stack{c10::ivalue::Tuple::create(std::vector<c10::IValue>(out.begin(), out.end()))};
  };
  // The tracer makes no constant of a tensor that requires a gradient, so the weights go in as further inputs.
  jit::Stack stack(inputs.begin(), inputs.end());
  for (const Tensor& weight : weights) stack.emplace_back(weight);
  Graph graph = jit::tracer::trace(stack, run, no_name, /*strict=*/false, /*force_outplace=*/false).first->graph;
  const jit::WithInsertPoint at_start(graph->nodes().front());
  for (const Tensor& weight : weights) {
    graph->inputs()[inputs.size()]->replaceAllUsesWith(graph->insertConstant(weight.detach()));
    graph->eraseInput(inputs.size());
  }
  return graph;
}

void precompute(Graph& graph) {
  jit::RemoveTensorMutation(graph);  // a tensor that may be written to is never folded
  jit::ConstantPropagation(graph);
  jit::EliminateCommonSubexpression(graph);
  jit::EliminateDeadCode(graph);
}

bool draws_noise(const Graph& graph) {
  return std::any_of(graph->nodes().begin(), graph->nodes().end(), std::mem_fn(&jit::Node::isNondeterministic));
}

TensorGroup run_without_noise(const Graph& graph, jit::Stack arguments) {
  const Graph copy = graph->copy();
  const auto is_tensor = [](const jit::Value* value) { return value->type()->kind() == c10::TypeKind::TensorType; };
  for (jit::Node* node : copy->nodes()) {
    if (!node->isNondeterministic()) continue;
    const jit::WithInsertPoint after(node->next());
    for (jit::Value* draw : node->outputs().vec() | std::views::filter(is_tensor)) {
      jit::Value* half = copy->insert(jit::aten::full_like, {draw, 0.5});
      draw->replaceAllUsesAfterNodeWith(half->node(), half);
    }
    if (std::string_view(node->kind().toQualString()).ends_with("_like")) continue;  // it reads only a shape
    for (jit::Value* input : node->inputs().vec() | std::views::filter(is_tensor)) copy->registerOutput(input);
  }
  const jit::GraphOptimizerEnabledGuard unoptimized(false);
  jit::GraphExecutor(copy, "check").run(arguments);
  TensorGroup results;
  for (const c10::IValue& each : arguments.front().toTupleRef().elements()) results.push_back(each.toTensor());
  for (const c10::IValue& each : arguments | std::views::drop(1)) results.push_back(each.toTensor());
  return results;
}

void refuse_frozen_rows(const Graph& graph, const Graph& at_other_size) {
  const auto first = outline(graph);
  const auto second = outline(at_other_size);
  const auto kind = [](const auto& node) { return node.first; };
  if (first == second || !std::ranges::equal(first, second, {}, kind, kind)) return;
  throw Unexportable(
      "it reads the number of rows into C++, and the trace would keep it as a constant. A recurrent layer does so "
      "unless it is given a first state made from its input, as with zeros_like");
}

void refuse_own_operations(const Graph& graph, std::string_view method) {
  for (const jit::Node* node : graph->nodes()) {
    if (!std::string_view(node->kind().toQualString()).starts_with("credence::")) continue;
    throw Unexportable(fmt::format("{} would need a {} that PyTorch does not have", method,
                                   node->isNondeterministic() ? "sampler" : "special function"));
  }
}

}  // namespace credence::script
