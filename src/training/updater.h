#pragma once

#include "training/objective.h"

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

  /// One step from the objective's present gradients. An optimizer that searches evaluates it again, after `rewind`.
  /// If the step leaves a parameter that is not finite, it is taken back and NumericalError is thrown.
  void step(Objective& objective, const std::vector<Tensor>& trainable, const std::function<void()>& rewind);

  [[nodiscard]] bool is_fused() const { return is_fused_; }

 private:
  torch::optim::Optimizer& optimizer_;
  bool may_fuse_;
  bool is_fused_ = false;
  std::vector<Tensor> parameters_;
};

}  // namespace credence
