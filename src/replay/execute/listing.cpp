#include "replay/execute/listing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "replay/graph/library_call.h"

namespace credence::replay {
namespace {

std::string operation_name(const Node& node) {
  // In the order of the enumerations.
  constexpr std::array kKinds = {"",      "",         "copy",  "gather", "scatter_add", "running_sum",
                                 "solve", "cholesky", "noise", "guard"};
  constexpr std::array kFolds = {"sum", "max_over", "min_over", "squares"};
  constexpr std::array kMaps = {"abs",
                                "sign",
                                "floor",
                                "sqrt",
                                "exp",
                                "expm1",
                                "log",
                                "log1p",
                                "decay",
                                "log1p_of_fraction",
                                "tanh",
                                "sin",
                                "cos",
                                "atan",
                                "lgamma",
                                "digamma",
                                "erf",
                                "scaled_erfc",
                                "normal_quantile",
                                "scaled_i0",
                                "scaled_i1",
                                "sigmoid",
                                "add",
                                "sub",
                                "mul",
                                "div",
                                "max",
                                "min",
                                "less",
                                "less_equal",
                                "equal",
                                "unequal",
                                "exp_sub",
                                "exp_mul",
                                "sigmoid_of_decay",
                                "relu_add",
                                "where",
                                "pass_above",
                                "mul_add",
                                "mul_sub",
                                "neg_mul_add",
                                "mul_mul",
                                "sub_mul",
                                "add_add"};
  if (node.kind == Kind::kLibrary) return node.call->name();
  if (node.kind == Kind::kMap) return kMaps.at(static_cast<size_t>(node.map));
  if (node.kind == Kind::kFold) return node.triangle ? "triangular_sum" : kFolds.at(static_cast<size_t>(node.fold));
  return kKinds.at(static_cast<size_t>(node.kind));
}

std::string operand_name(const Graph& graph, const View& view) {
  if (const auto literal = graph.of(view).literal) return fmt::format("{:g}", *literal);
  constexpr std::string_view kRoles = "vmcxr";  // value, variable, constant, external, result
  return fmt::format("{}{}({})", kRoles[static_cast<size_t>(graph.of(view).role)], view.buffer,
                     fmt::join(view.strides, ","));
}

}  // namespace

std::string listing(const Graph& graph, const std::vector<Stage>& stages) {
  std::string text;
  for (const Stage& stage : stages) {
    text += stage.extent == 0
                ? "whole:\n"
                : fmt::format("{} in tiles of {}, threads {}:\n", stage.extent, stage.tile, stage.threads);
    for (const Stage::Member& member : stage.members) {
      const Node& node = *member.node;
      text +=
          fmt::format("  {} [{}]", operation_name(node), fmt::join(node.operands.empty() ? Dims() : node.sizes(), ","));
      for (const View& view : node.operands) text += " " + operand_name(graph, view);
      text += '\n';
    }
  }
  return text;
}

}  // namespace credence::replay
