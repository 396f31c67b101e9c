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
};

inline void PrintTo(const ModelRow& row, std::ostream* stream) { *stream << row.name; }

std::vector<ModelRow> model_table();

/// Three inputs and two outputs that depend on them.
struct Data {
  Tensor x;
  Tensor y;
};
Data make_data(int64_t rows, at::ScalarType dtype = at::kDouble, ModelRow::Targets targets = ModelRow::kReal);

/// All of a module's parameters in one vector.
Tensor flat_parameters(const torch::nn::Module& module);

}  // namespace credence::test
