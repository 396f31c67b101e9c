#pragma once

#include <credence/layers/sequential.h>

namespace credence {

struct PredictOptions {
  /// The number of draws through a stochastic model.
  TORCH_ARG(int64_t, samples) = 100;
  /// The rows that go through the model at once. By default about 4,096 rows and draws do.
  TORCH_ARG(std::optional<int64_t>, batch_size);
  /// For the draws. By default one is drawn from the global generator.
  TORCH_ARG(std::optional<uint64_t>, seed);
  /// A larger result is refused.
  TORCH_ARG(int64_t, max_bytes) = int64_t{4} << 30;
  TORCH_ARG(bool, replay) = true;
};

struct PredictFunction {
  Distribution operator()(const Sequential& model, const Tensor& x, const PredictOptions& options = {}) const;
};

/// The distribution of the targets at each row of x, in evaluation mode and without gradients. It is the last layer's
/// if nothing before that is random. Otherwise it is a dist::MixtureSameFamily of that layer's over `samples` draws.
/// All rows get the same draws, so a row's result does not depend on the others or on the batch size.
inline constexpr PredictFunction predict{};  // NOLINT(readability-identifier-naming): called as a function

}  // namespace credence
