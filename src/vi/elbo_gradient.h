#pragma once

#include <credence/vi/surrogate.h>

#include "training/updater.h"
#include "vi/step_inputs.h"

namespace credence::surrogates {

/// The negative ELBO and its gradient, in three replayed parts: the surrogate's draws, the model's slope at each, and
/// the chain rule back through the surrogate. So the model is recorded and checked once, however many samples
/// there are, and is replayed even if the surrogate cannot be.
class ElboGradient {
 public:
  ElboGradient(const Posterior& posterior, const Surrogate& surrogate, const std::vector<Tensor>& trainable,
               const StepInputs& inputs, Replay replay);
  ElboGradient(const ElboGradient&) = delete;
  ElboGradient& operator=(const ElboGradient&) = delete;

  /// At the present inputs and parameters. Nothing if the model refuses a draw, or a result is not finite.
  std::optional<Updater::Evaluation> evaluate();
  /// False if the model's replay differs from its own code at the last draw, or ever did.
  [[nodiscard]] bool verify() { return model_.verify(last_draw_); }

  [[nodiscard]] const Evaluator& model() const { return model_; }

 private:
  Evaluator model_;
  std::vector<double> log_densities_;
  Tensor slopes_;  // [samples, D]
  Tensor loss_;
  replay::Step forward_, backward_;
  std::span<const double> last_draw_;
};

}  // namespace credence::surrogates
