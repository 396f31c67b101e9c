#pragma once

#include <credence/core/tensor.h>
#include <torch/nn/module.h>

namespace credence {

struct ParameterSummary {
  std::string name;
  std::string transform;
  std::string prior;  ///< empty if it has none
  bool trainable;
  Tensor value;  ///< a copy of the constrained value; undefined before the model is built
};

/// Prints as a table, with << or with fmt.
struct Summary {
  std::vector<ParameterSummary> parameters;
};

struct SummaryFunction {
  Summary operator()(const torch::nn::Module& module) const;
  template <class M>
  Summary operator()(const torch::nn::ModuleHolder<M>& holder) const {
    return (*this)(*holder);
  }
};

/// Every parameter of a module, each once.
inline constexpr SummaryFunction summary{};  // NOLINT(readability-identifier-naming): called as a function

std::string format_as(const Summary& table);
std::ostream& operator<<(std::ostream& stream, const Summary& table);

}  // namespace credence
