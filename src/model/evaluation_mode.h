#pragma once

#include <torch/nn/module.h>

namespace credence {

/// While one lives the model is in evaluation mode; then each module returns to the mode that it had. Threads may
/// hold several at once, on one model or on models that share layers.
class EvaluationMode {
 public:
  explicit EvaluationMode(const std::shared_ptr<torch::nn::Module>& model);
  EvaluationMode(const EvaluationMode&) = delete;
  EvaluationMode& operator=(const EvaluationMode&) = delete;
  ~EvaluationMode();

 private:
  const torch::nn::Module* model_;
};

}  // namespace credence
