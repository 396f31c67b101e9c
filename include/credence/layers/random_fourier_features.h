#pragma once

#include <credence/kernels/kernel.h>
#include <credence/layers/layer.h>

namespace credence::layers {

struct RandomFourierFeaturesOptions {
  /* implicit */ RandomFourierFeaturesOptions(int64_t count) : count_(count) {}
  TORCH_ARG(int64_t, count);
  /// kernels::SquaredExponential by default. Layers that are given the same kernel share it.
  TORCH_ARG(Shared<kernels::Kernel>, kernel);
};

/// Features whose inner products estimate a kernel, so that a linear layer with N(0, 1) weights after it is nearly a
/// GP. The noise behind them is drawn once, and the kernel's parameters train.
class RandomFourierFeaturesImpl : public BuiltIn<RandomFourierFeaturesImpl, Layer> {
 public:
  explicit RandomFourierFeaturesImpl(RandomFourierFeaturesOptions given);

  /// From [..., rows, inputs] to [..., rows, count].
  Tensor forward(const Tensor& x);

  void reset() override;
  [[nodiscard]] std::string describe() const override;

  RandomFourierFeaturesOptions options;
  Tensor noise;  ///< [count, kernel's noise_width], once built

 private:
  uint64_t seed_ = new_seed();
};
TORCH_MODULE(RandomFourierFeatures);

}  // namespace credence::layers
