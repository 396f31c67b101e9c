#pragma once

#include <credence/layers/layer.h>

// Layers that turn tensors into distributions and back.
namespace credence::layers {

/// Makes a distribution from its input with any function. `fit` replays it only if the function is wrapped in pure().
class DistributionLambdaImpl : public BuiltIn<DistributionLambdaImpl, Layer> {
 public:
  using Function = std::function<Distribution(const Tensor&)>;

  explicit DistributionLambdaImpl(Function function);
  template <class F>
  explicit DistributionLambdaImpl(Pure<F> function) : DistributionLambdaImpl(Function(std::move(function.value))) {
    is_vouched_for_ = true;
  }

  Distribution forward(const Tensor& x) { return function_(x); }
  [[nodiscard]] bool is_pure() const override { return is_vouched_for_ && BuiltIn::is_pure(); }
  void reset() override {}

 private:
  Function function_;
  bool is_vouched_for_ = false;
};
TORCH_MODULE(DistributionLambda);

/// One draw. credence::Sequential does this unasked; torch::nn::Sequential needs the layer.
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
