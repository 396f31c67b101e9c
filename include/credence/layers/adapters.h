#pragma once

#include <credence/layers/to_tensor.h>

// Layers that turn tensors into distributions and back.
namespace credence::layers {

struct DistributionLambdaOptions {
  TORCH_ARG(ToTensor, to_tensor);
};

/// Makes a distribution from its input with any function. `fit` replays it only if the function is wrapped in pure().
class DistributionLambdaImpl : public BuiltIn<DistributionLambdaImpl, Layer> {
 public:
  using Function = std::function<Distribution(const Tensor&)>;

  explicit DistributionLambdaImpl(Function function, const ToTensor& to_tensor = {});
  template <class F>
  explicit DistributionLambdaImpl(Pure<F> function, const ToTensor& to_tensor = {})
      : DistributionLambdaImpl(Function(std::move(function.value)), to_tensor) {
    is_vouched_for_ = true;
  }

  Distribution forward(const Tensor& x) { return options.to_tensor().attached_to(function_(x)); }
  [[nodiscard]] bool is_pure() const override {
    return is_vouched_for_ && options.to_tensor().is_pure() && BuiltIn::is_pure();
  }
  void reset() override {}
  [[nodiscard]] std::string describe() const override { return options.to_tensor().described_after(""); }

  DistributionLambdaOptions options;

 private:
  Function function_;
  bool is_vouched_for_ = false;
};
TORCH_MODULE(DistributionLambda);

/// One draw, whatever the layer before chose. credence::Sequential draws unasked; torch::nn::Sequential needs the
/// layer.
struct SampleImpl : BuiltIn<SampleImpl, Layer> {
  SampleImpl();
  Tensor forward(const Distribution& input);
  void reset() override {}
};
TORCH_MODULE(Sample);

struct MeanImpl : BuiltIn<MeanImpl, Layer> {
  MeanImpl();
  Tensor forward(const Distribution& input);
  void reset() override {}
};
TORCH_MODULE(Mean);

}  // namespace credence::layers
