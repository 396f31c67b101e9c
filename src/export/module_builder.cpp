#include "export/module_builder.h"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <torch/csrc/jit/passes/dead_code_elimination.h>

#include <algorithm>

namespace credence::script {

namespace jit = torch::jit;

ModuleBuilder::ModuleBuilder(const at::TensorOptions& options) : like_(at::empty({0}, options)) {
  module_.register_buffer("like", like_);
  module_.register_attribute("training", c10::BoolType::get(), false);
}

void ModuleBuilder::add_method(const std::string& name, const Graph& graph) {
  jit::Value* self = graph->insertInput(0, "self")->setType(module_.type());
  const std::vector<jit::Node*> nodes(graph->nodes().begin(), graph->nodes().end());
  jit::Value* like = graph->prependNode(graph->createGetAttr(self, "like"))->output();
  for (jit::Node* node : nodes) {
    const jit::WithInsertPoint here(node);
    if (node->kind() != jit::prim::Constant) {
      follow_module(node, like);
    } else if (const c10::IValue value = jit::toIValue(node->output()).value(); !value.isNone()) {
      node->output()->replaceAllUsesWith(read(*graph, value));
    }
  }
  jit::EliminateDeadCode(graph);
  const c10::QualifiedName method(*module_.type()->name(), name);
  module_.type()->addMethod(module_._ivalue()->compilation_unit()->create_function(method, graph));
}

void ModuleBuilder::follow_module(jit::Node* node, jit::Value* like) const {
  const c10::FunctionSchema* schema = node->maybeSchema();
  for (size_t i = 0; schema != nullptr && i < std::min(schema->arguments().size(), node->inputs().size()); ++i) {
    const c10::IValue value = jit::toIValue(node->input(i)).value_or(c10::IValue());
    if (value.isDevice() && value.toDevice() == like_.device()) {
      node->replaceInput(i, node->owningGraph()->insert(jit::prim::device, {like}));
    } else if (schema->arguments()[i].name() == "dtype" && value.isInt() &&
               value.toScalarType() == like_.scalar_type()) {
      node->replaceInput(i, node->owningGraph()->insert(jit::prim::dtype, {like}));
    }
  }
}

jit::Value* ModuleBuilder::read(jit::Graph& graph, const c10::IValue& value) {
  if (value.isTensor() && value.toTensor().defined()) {
    const Tensor& tensor = value.toTensor();
    jit::Value* buffer = graph.insertGetAttr(graph.inputs()[0], buffer_for(tensor));
    // to(dtype) also converts indices, masks and what is kept in float64 on purpose.
    return tensor.dtype() == like_.dtype() ? buffer : graph.insert(jit::aten::to, {buffer, tensor.scalar_type()});
  }
  const c10::ArrayRef<c10::IValue> elements = value.isList()    ? value.toListRef()
                                              : value.isTuple() ? value.toTupleRef().elements().asArrayRef()
                                                                : c10::ArrayRef<c10::IValue>();
  if (std::ranges::none_of(elements, &c10::IValue::isTensor)) return graph.insertConstant(value);
  std::vector<jit::Value*> parts;
  for (const c10::IValue& element : elements) parts.push_back(read(graph, element));
  jit::Node* whole = value.isList() ? graph.createList(value.toList().elementType(), parts) : graph.createTuple(parts);
  return graph.insertNode(whole)->output();
}

std::string ModuleBuilder::buffer_for(const Tensor& tensor) {
  const auto found = std::ranges::find_if(buffers_, [&](const Tensor& other) {
    return other.dtype() == tensor.dtype() && other.device() == tensor.device() && other.equal(tensor);
  });
  std::string name = fmt::format("tensor_{}", found - buffers_.begin());
  if (found != buffers_.end()) return name;
  // A file holds the whole storage of a view.
  buffers_.push_back(tensor.storage().nbytes() > tensor.nbytes() ? tensor.clone() : tensor);
  module_.register_buffer(name, buffers_.back());
  return name;
}

}  // namespace credence::script
