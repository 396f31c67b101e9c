#pragma once

#include <map>
#include <string>

#include "replay/fusion/kernel_plan.h"

namespace credence::replay {

/// The name of a dtype in CUDA C++.
std::string_view type_name(at::ScalarType dtype);
/// Exactly that number, as a double.
std::string number_text(double value);
/// Empty if kernels have no such function.
std::string_view formula_of(simd::Map op);

/// Writes the statements by which one thread gets elements of a graph's buffers, computing those that are inlined.
class Expressions {
 public:
  /// An expression for each dimension.
  using Index = std::vector<std::string>;

  /// `buffers` are those whose addresses the kernel is given, and grows with each that is needed.
  Expressions(const Graph& graph, const KernelPlan& plan, std::vector<int>& buffers)
      : graph_(graph), plan_(plan), buffers_(buffers) {}

  /// The element in memory, which may be assigned to.
  std::string element(const View& view, const Index& index);
  /// The name of its value.
  std::string read(const View& view, const Index& index);
  /// The name of what a map, a copy or a gather gives.
  std::string compute(const Node& node, Index index);
  /// The name of the position, along its core dimension, that a gather or a scatter chooses.
  std::string choose(const Node& node, const Index& index);

  /// The statements so far. Later ones may be in another scope, so they use none of these names.
  std::string take();

 private:
  std::string define(std::string_view type, const std::string& expression);

  const Graph& graph_;
  const KernelPlan& plan_;
  std::vector<int>& buffers_;
  std::map<std::pair<int, std::string>, std::string> known_;  // by buffer and offset
  std::string statements_;
  int names_ = 0;
};

}  // namespace credence::replay
