#pragma once

#include <credence/layers/gp.h>
#include <torch/optim/adam.h>

namespace credence {

struct NaturalGradientOptions {
  /// The size of a natural step. With a Gaussian likelihood and all the data, 1 goes straight to the best q.
  TORCH_ARG(double, natural_rate) = 0.05;
  /// Adam's, for everything else.
  TORCH_ARG(double, learning_rate) = 0.005;
  /// Over this many steps the natural rate grows geometrically, from 1e-4 of its value. A natural step is like
  /// Newton's, and far from the optimum it can overshoot. By default 100, or none at a rate of 1 or more.
  TORCH_ARG(std::optional<int64_t>, warmup);
  /// The layers whose q takes natural steps; by default the model's last GP.
  TORCH_ARG(std::vector<layers::GP>, layers);
};

/// Takes natural-gradient steps on the q of some GP layers, and Adam's on all other parameters. The gradients must be
/// those of a loss for each row, as `loss` gives it. It may be made before the model is built.
class NaturalGradient : public torch::optim::Adam {
 public:
  /// The places in param_groups(). Of the second group's options only the rate counts. Added groups are Adam's.
  static constexpr size_t kAdamGroup = 0;
  static constexpr size_t kNaturalGroup = 1;

  explicit NaturalGradient(const torch::nn::Module& model, NaturalGradientOptions options = {});
  template <class M>
  explicit NaturalGradient(const torch::nn::ModuleHolder<M>& model, NaturalGradientOptions options = {})
      : NaturalGradient(static_cast<const torch::nn::Module&>(*model), std::move(options)) {}
  ~NaturalGradient() override;

  /// A step that would leave a covariance near singular is shortened. If a gradient of q is not finite, it throws
  /// NumericalError.
  Tensor step(LossClosure closure = nullptr) override;

 private:
  class Stepper;

  void adam_step();

  NaturalGradientOptions options_;
  std::vector<std::unique_ptr<Stepper>> steppers_;
  torch::optim::Adam adam_;  // borrows the other groups and the state for each step
};

}  // namespace credence
