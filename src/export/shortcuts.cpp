#include "export/shortcuts.h"

#include <ATen/ATen.h>
#include <ATen/TensorGeometry.h>
#include <torch/csrc/jit/frontend/schema_matching.h>
#include <torch/csrc/jit/ir/alias_analysis.h>
#include <torch/csrc/jit/passes/dead_code_elimination.h>

#include <algorithm>

namespace credence::script {
namespace {

namespace jit = torch::jit;

/// Whether the trace saw tensors of one shape, dtype and device.
bool were_alike(const jit::Value* a, const jit::Value* b) {
  const auto first = a->type()->cast<c10::TensorType>();
  const auto second = b->type()->cast<c10::TensorType>();
  return first && second && first->isComplete() && first->sizes() == second->sizes() &&
         first->scalarType() == second->scalarType() && first->device() == second->device();
}

bool was_contiguous(const jit::Value* value) {
  const auto type = value->type()->cast<c10::TensorType>();
  if (!type) return false;
  const auto sizes = type->sizes().concrete_sizes();
  const auto strides = type->strides().concrete_sizes();
  return sizes && strides && at::geometry_is_contiguous(*sizes, *strides);
}

/// What each output of `node` is a broadcast or a conversion of. Empty if it does anything else.
at::ArrayRef<jit::Value*> originals_of(jit::Node* node) {
  if (node->kind() == jit::prim::ListUnpack && node->input()->node()->kind() == jit::aten::broadcast_tensors) {
    jit::Node* list = node->input()->node()->input()->node();
    return list->kind() == jit::prim::ListConstruct ? list->inputs() : at::ArrayRef<jit::Value*>();
  }
  const bool passes_on = node->kind() == jit::aten::type_as || node->kind() == jit::aten::expand ||
                         node->kind() == jit::aten::expand_as ||
                         (node->kind() == jit::aten::to && node->get<bool>(jit::attr::copy) == false);
  return passes_on ? node->inputs().slice(0, 1) : at::ArrayRef<jit::Value*>();
}

/// The plain number that is the second operand of a float32 sum, product or quotient.
std::optional<at::Scalar> number_operand(const jit::Node* node) {
  const std::array kinds{jit::aten::add, jit::aten::sub, jit::aten::mul, jit::aten::div};
  if (std::ranges::count(kinds, node->kind()) == 0) return {};
  const auto type = node->input(0)->type()->cast<c10::TensorType>();
  const auto value = jit::toIValue(node->input(1));
  const bool fits = type && type->scalarType() == at::kFloat && value && value->isScalar();
  return fits ? std::optional(value->toScalar()) : std::nullopt;
}

/// Some operations return their input though their schemas do not say so, hence a list.
bool is_fresh(const jit::Value* value) {
  const std::array kinds{jit::aten::add,     jit::aten::sub,     jit::aten::mul,    jit::aten::div,
                         jit::aten::addcmul, jit::aten::sum,     jit::aten::mean,   jit::aten::exp,
                         jit::aten::where,   jit::aten::sigmoid, jit::aten::matmul, jit::aten::softmax};
  const jit::Node* node = value->node();
  if (node->kind() == jit::aten::squeeze) return node->input(0)->node()->kind() == jit::aten::bmm;
  return std::ranges::count(kinds, node->kind()) > 0;
}

}  // namespace

void skip_idle_operations(const Graph& graph) {
  for (jit::Node* node : graph->nodes()) {
    const at::ArrayRef<jit::Value*> originals = originals_of(node);
    for (size_t i = 0; i < originals.size(); ++i) {
      if (were_alike(originals[i], node->output(i))) node->output(i)->replaceAllUsesWith(originals[i]);
    }
  }
  jit::EliminateDeadCode(graph);
}

void spare_copies(const Graph& graph, const at::TensorOptions& options) {
  std::vector<jit::Node*> copies;
  const jit::AliasDb aliases(graph);
  for (jit::Node* node : graph->nodes()) {
    // A later view may rely on any other layout.
    if (node->kind() == jit::aten::clone && was_contiguous(node->output()) && !aliases.hasWriters(node))
      copies.push_back(node);
  }
  for (jit::Node* node : copies) {
    const jit::WithInsertPoint here(node);
    node->output()->replaceAllUsesWith(graph->insert(jit::aten::contiguous, {node->input(0)}));
  }
  for (jit::Node* node : graph->nodes()) {
    const auto number = options.dtype() == at::kFloat ? number_operand(node) : std::nullopt;
    if (!number) continue;
    const jit::WithInsertPoint here(node);
    node->replaceInput(1, graph->insertConstant(at::scalar_tensor(number->toDouble(), at::kDouble).to(options)));
  }
  jit::EliminateDeadCode(graph);
}

void own_results(const Graph& graph) {
  const jit::WithInsertPoint at_end(graph->block());
  // Constant results may have been folded into one tuple.
  jit::Node* tuple = graph->outputs().front()->node();
  const std::vector<jit::Value*> results = tuple->kind() == jit::prim::TupleConstruct
                                               ? tuple->inputs().vec()
                                               : jit::createTupleUnpack(graph->outputs().front()).vec();
  std::vector<jit::Value*> owned;
  for (jit::Value* result : results) {
    const bool is_own = is_fresh(result) && std::ranges::count(results, result) == 1;
    owned.push_back(graph->insert(is_own ? jit::aten::contiguous : jit::aten::clone, {result},
                                  {{"memory_format", at::MemoryFormat::Contiguous}}));
  }
  graph->return_node()->replaceInput(0, graph->insertNode(graph->createTuple(owned))->output());
  jit::EliminateDeadCode(graph);
}

}  // namespace credence::script
