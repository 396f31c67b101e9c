#pragma once

#include <credence/layers/layer.h>

namespace credence::layers {

struct DenseOptions {
  /* implicit */ DenseOptions(int64_t units) : units_(units) {}
  TORCH_ARG(int64_t, units);
  TORCH_ARG(bool, bias) = true;
};

/// torch::nn::Linear, with its input width taken from the data.
class DenseImpl : public BuiltIn<DenseImpl, Layer> {
 public:
  explicit DenseImpl(const DenseOptions& options);

  Tensor forward(const Tensor& x);
  void reset() override;
  [[nodiscard]] std::string describe() const override;

  DenseOptions options;
  Parameter weight;  ///< [units, inputs]
  Parameter bias;    ///< [units]; absent without the option

 private:
  uint64_t seed_ = new_seed();
};
TORCH_MODULE(Dense);

}  // namespace credence::layers
