#pragma once

#include <credence/prediction/predict.h>

namespace credence {

/// Whole functions drawn from a model's posterior. They give the same value at a point in every call, for as long as
/// the model's parameters stay as they are.
class FunctionSamples {
 public:
  /// The values [count, rows, ...] of the noise-free function. They carry gradients if an input requires them.
  Tensor operator()(const TensorGroup& x) const;

 private:
  friend struct SampleFunctionsFunction;
  struct State;
  explicit FunctionSamples(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

struct SampleFunctionsFunction {
  /// `x` is an example of the input. `count` takes the place of the option `samples`.
  FunctionSamples operator()(const Model& model, const TensorGroup& x, int64_t count,
                             const PredictOptions& options = {}) const;
};

/// Each function has its own draw of all weights, of each GP's path and of each latent variable.
inline constexpr SampleFunctionsFunction sample_functions{};  // NOLINT(readability-identifier-naming): called so

}  // namespace credence
