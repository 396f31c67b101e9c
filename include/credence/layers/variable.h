#pragma once

#include <credence/layers/layer.h>

namespace credence::layers {

struct VariableOptions {
  /* implicit */ VariableOptions(int64_t size) : shape_{size} {}
  /* implicit */ VariableOptions(Shape shape) : shape_(std::move(shape)) {}
  TORCH_ARG(Shape, shape);
  /// It starts at start + start_stddev N(0, 1). The noise sets the components of a mixture apart.
  TORCH_ARG(Operand, start) = 0.0;
  /// By default 0.5, or none if `start` is a tensor.
  TORCH_ARG(std::optional<double>, start_stddev);
  /// Whether the output is [rows] + shape, with the same values in each row.
  TORCH_ARG(bool, for_each_row) = false;
};

/// A trainable tensor, whatever the input. With a distribution layer after it, it makes a density model.
class VariableImpl : public BuiltIn<VariableImpl, Layer> {
 public:
  explicit VariableImpl(VariableOptions options);

  Tensor forward(const Tensor& x);
  void reset() override;
  [[nodiscard]] std::string describe() const override;

  VariableOptions options;
  Parameter value;

 private:
  uint64_t seed_ = new_seed();
};
TORCH_MODULE(Variable);

}  // namespace credence::layers
