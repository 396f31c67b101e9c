#pragma once

#include <credence/layers/layer.h>

namespace credence::layers {

struct DenseVariationalOptions {
  /* implicit */ DenseVariationalOptions(int64_t units) : units_(units) {}
  TORCH_ARG(int64_t, units);
  TORCH_ARG(bool, bias) = true;
  /// Of each weight and bias; N(0, 1) by default.
  TORCH_ARG(std::optional<Distribution>, prior);
  /// The posterior's standard deviation at the start.
  TORCH_ARG(double, initial_scale) = 0.01;
};

/// A dense layer whose weights have an independent normal posterior. Each pass, and each copy of the rows in it,
/// draws one set of weights for all rows.
class DenseVariationalImpl : public BuiltIn<DenseVariationalImpl, Layer> {
 public:
  explicit DenseVariationalImpl(DenseVariationalOptions options);

  Tensor forward(const Tensor& x);
  /// Over [inputs, units], with one more row at the end for the bias.
  [[nodiscard]] Distribution posterior() const;

  [[nodiscard]] Tensor global_kl() const override;
  [[nodiscard]] bool is_pure() const override;
  void reset() override;
  [[nodiscard]] std::string describe() const override;

  DenseVariationalOptions options;
  Parameter loc;
  Parameter scale;

 private:
  uint64_t seed_ = new_seed();
};
TORCH_MODULE(DenseVariational);

}  // namespace credence::layers
