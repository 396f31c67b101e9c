#pragma once

#include <credence/credence.h>

#include "support/expect.h"

namespace credence::test {

/// A row of the table of small models that, between them, use every layer.
struct ModelRow {
  std::string name;
  Sequential (*make)();
  enum Targets : uint8_t { kReal, kBinary, kNone } targets = kReal;
  bool is_random = false;
  /// From real targets [rows, 2] to those that the model explains.
  Tensor (*recode)(const Tensor&) = nullptr;
};

inline void PrintTo(const ModelRow& row, std::ostream* stream) { *stream << row.name; }

/// The rows below, and those for the remaining layers.
std::vector<ModelRow> model_table();
std::vector<ModelRow> kernel_models();
std::vector<ModelRow> gp_models();
std::vector<ModelRow> head_models();
std::vector<ModelRow> likelihood_models();
std::vector<ModelRow> variational_models();

/// Three inputs and two outputs that depend on them.
struct Data {
  Tensor x;
  Tensor y;
};
Data make_data(int64_t rows, at::ScalarType dtype = at::kDouble, const ModelRow& model = {});

/// All of a module's parameters in one vector.
Tensor flat_parameters(const torch::nn::Module& module);

}  // namespace credence::test
