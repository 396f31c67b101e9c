#include "replay/fusion/expressions.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace credence::replay {
namespace {

std::string offset_text(const View& view, const Expressions::Index& index) {
  std::vector<std::string> terms;
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (!view.varies(dim)) continue;
    terms.push_back(view.strides[dim] == 1 ? index[dim] : fmt::format("{} * {}u", index[dim], view.strides[dim]));
  }
  if (view.offset != 0 || terms.empty()) terms.push_back(fmt::format("{}u", view.offset));
  std::ranges::sort(terms);  // so that one element has one text
  const std::string sum = fmt::format("{}", fmt::join(terms, " + "));
  return sum.find(' ') == std::string::npos ? sum : "(" + sum + ")";
}

/// Where in the iteration space of the node that `produced` it an element of `use` was made.
Expressions::Index origin_of(const View& use, const Expressions::Index& index, const View& produced) {
  Expressions::Index origin;
  for (int axis = 0; axis < produced.rank(); ++axis) {
    View position{-1, 0, produced.sizes, Dims(produced.sizes.size(), 0)};
    position.strides[axis] = 1;
    if (!produced.varies(axis)) {
      origin.emplace_back("0u");
    } else if (const auto linear = through(use, produced, position)) {
      origin.push_back(offset_text(*linear, index));
    } else {
      origin.push_back(
          fmt::format("({} / {}u % {}u)", offset_text(use, index), produced.strides[axis], produced.sizes[axis]));
    }
  }
  return origin;
}

}  // namespace

std::string_view type_name(at::ScalarType dtype) {
  static const std::map<at::ScalarType, std::string_view> kNames = {
      {at::kFloat, "float"}, {at::kDouble, "double"}, {at::kInt, "int"}, {at::kLong, "long long"}, {at::kBool, "bool"}};
  return kNames.at(dtype);
}

std::string number_text(double value) {
  return std::isfinite(value) ? fmt::format("({:a})", value)
                              : fmt::format("__longlong_as_double({}LL)", std::bit_cast<int64_t>(value));
}

std::string_view formula_of(simd::Map op) {
  using enum simd::Map;
  static const std::map<simd::Map, std::string_view> kFormulas = {
      {kAbs, "fabs({0})"},
      {kSign, "({0} > 0) - ({0} < 0)"},
      {kFloor, "floor({0})"},
      {kSqrt, "sqrt({0})"},
      {kExp, "exp({0})"},
      {kExpm1, "expm1({0})"},
      {kLog, "log({0})"},
      {kLog1p, "log1p({0})"},
      {kDecay, "exp(-fabs({0}))"},
      {kLog1pOfFraction, "log1p({0})"},
      {kTanh, "tanh({0})"},
      {kSin, "sin({0})"},
      {kCos, "cos({0})"},
      {kAtan, "atan({0})"},
      {kLgamma, "lgamma({0})"},
      {kDigamma, "digamma({0})"},
      {kErf, "erf({0})"},
      {kScaledErfc, "erfcx(fabs({0}))"},
      {kNormalQuantile, "normcdfinv({0})"},
      {kSigmoid, "1 / (1 + exp(-{0}))"},
      {kAdd, "{0} + {1}"},
      {kSub, "{0} - {1}"},
      {kMul, "{0} * {1}"},
      {kDiv, "{0} / {1}"},
      {kMax, "Max::of({0}, {1})"},
      {kMin, "Min::of({0}, {1})"},
      {kLess, "{0} < {1}"},
      {kLessEqual, "{0} <= {1}"},
      {kEqual, "{0} == {1}"},
      {kNotEqual, "{0} != {1}"},
      {kSigmoidOfDecay, "({0} < 0 ? {1} : 1) / (1 + {1})"},
      {kReluAdd, "({0} < 0 ? 0 : {0}) + {1}"},
      {kWhere, "{0} != 0 ? {1} : {2}"},
      {kPassAbove, "{1} <= {2} ? 0 : {0}"},
  };
  const auto found = kFormulas.find(op);
  return found == kFormulas.end() ? std::string_view() : found->second;
}

std::string Expressions::element(const View& view, const Index& index) {
  const auto slot = std::ranges::find(buffers_, view.buffer) - buffers_.begin();
  if (slot == std::ssize(buffers_)) buffers_.push_back(view.buffer);
  return fmt::format("(({}*)given.at[{}])[{}]", type_name(graph_.of(view).dtype), slot, offset_text(view, index));
}

std::string Expressions::read(const View& view, const Index& index) {
  const Buffer& buffer = graph_.of(view);
  if (buffer.literal) return fmt::format("(({}){})", type_name(buffer.dtype), number_text(*buffer.literal));
  std::string& name = known_[{view.buffer, offset_text(view, index)}];
  if (!name.empty()) return name;
  const auto inlined = plan_.inlined.find(view.buffer);
  return name = inlined == plan_.inlined.end()
                    ? define(type_name(buffer.dtype), element(view, index))
                    : compute(inlined->second, origin_of(view, index, inlined->second.result()));
}

std::string Expressions::compute(const Node& node, Index index) {
  const std::string_view type = type_name(graph_.of(node.result()).dtype);
  if (node.kind == Kind::kGather) index.back() = choose(node, index);
  if (node.kind != Kind::kMap) return define(type, read(node.inputs().front(), index));
  std::array<std::string, 3> inputs;
  std::ranges::transform(node.inputs(), inputs.begin(), [&](const View& input) { return read(input, index); });
  return define(type, fmt::format(fmt::runtime(formula_of(node.map)), inputs[0], inputs[1], inputs[2]));
}

std::string Expressions::choose(const Node& node, const Index& index) {
  // Kernels run on past a guard that has tripped.
  return define("unsigned",
                fmt::format("{0} >= 0 && {0} < {1} ? {0} : 0", read(node.inputs().back(), index), node.sizes().back()));
}

std::string Expressions::take() {
  known_.clear();
  return std::exchange(statements_, {});
}

std::string Expressions::define(std::string_view type, const std::string& expression) {
  const std::string name = fmt::format("v{}", names_++);
  statements_ += fmt::format("const {0} {1} = ({0})({2});\n", type, name, expression);
  return name;
}

}  // namespace credence::replay
