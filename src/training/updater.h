#pragma once

#include <torch/nn/module.h>
#include <torch/optim/optimizer.h>

#include "replay/checkpoint.h"
#include "training/gradients.h"

namespace credence {

/// Applies gradients with any LibTorch optimizer.
class Updater {
 public:
  Updater(torch::optim::Optimizer& optimizer, bool may_fuse) : optimizer_(optimizer), may_fuse_(may_fuse) {}
  Updater(const Updater&) = delete;
  Updater& operator=(const Updater&) = delete;
  ~Updater();

  /// Looks at the optimizer again, after the user may have changed it. Gives true if parameters() changed.
  bool refresh();
  /// Each of the optimizer's parameters.
  [[nodiscard]] const std::vector<Tensor>& parameters() const { return parameters_; }

  struct Evaluation {
    const Tensor& loss;
    std::span<const Tensor> gradients;  // of the trainable parameters
  };
  /// One step from `first`. An optimizer that searches calls `again`. If the step leaves a parameter that is not
  /// finite, it is taken back and NumericalError is thrown.
  void step(const std::vector<Tensor>& trainable, const Evaluation& first, const std::function<Evaluation()>& again);

  /// A failed step must not leave NaN in running statistics, and an optimizer that searches must see the same noise
  /// at each point that it tries.
  [[nodiscard]] replay::Checkpoint state_to_restore(torch::nn::Module& model, const at::Generator& generator) const;

 private:
  /// Whether a step may evaluate the objective again.
  [[nodiscard]] bool may_search() const;

  torch::optim::Optimizer& optimizer_;
  bool may_fuse_;
  bool is_fused_ = false;
  std::vector<Tensor> parameters_;
};

}  // namespace credence
