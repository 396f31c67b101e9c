#pragma once

#include <credence/replay/step.h>
#include <credence/training/fit.h>

#include <span>

namespace credence {

class Purity;
class TeamStep;

/// The loss terms and gradients of batches of one shape, replayed when it may be.
class Objective {
 public:
  /// What every objective of one fit reads.
  struct Inputs {
    Model model;
    LossOptions loss;  // its KL weight is a tensor, which is changed in place
    std::optional<double> clip_norm;
    std::optional<double> clip_value;
    std::vector<Tensor> trainable{};
    std::string eager_reason{};  // empty if steps may be replayed
    TeamStep* team = nullptr;    // if other ranks take shares of each batch
  };

  /// `read` gives the batch, from tensors that are changed in place between steps.
  Objective(const Inputs& inputs, std::function<Batch()> read);
  Objective(const Objective&) = delete;
  Objective& operator=(const Objective&) = delete;

  /// Drops the recording, after the inputs have changed.
  void restart();
  /// Throws NumericalError, naming the cause, unless every term and gradient is finite.
  void evaluate();

  /// The total, the nll, the KL terms and then the priors.
  [[nodiscard]] std::span<const Tensor> terms() const {
    return results_.first(results_.size() - inputs_.trainable.size());
  }
  /// The value of one of terms(), without a further wait for the device.
  [[nodiscard]] double term(size_t index) const;
  [[nodiscard]] const std::vector<std::string>& kl_names() const { return kl_names_; }
  [[nodiscard]] const std::vector<std::string>& prior_names() const { return prior_names_; }
  [[nodiscard]] std::span<const Tensor> gradients() const { return results_.last(inputs_.trainable.size()); }

  replay::Step& step() { return step_; }

 private:
  std::vector<Tensor> compute();
  [[nodiscard]] Loss own_loss() const;
  std::span<const Tensor> evaluate_own();
  [[nodiscard]] std::string describe_failure() const;

  const Inputs& inputs_;
  std::function<Batch()> read_;
  std::vector<std::string> kl_names_;
  std::vector<std::string> prior_names_;
  replay::Step step_;
  std::span<const Tensor> results_;
  const replay::Digest* digest_ = nullptr;  // of results_, if they are on a device
};

/// Why a fit with this many batches in an epoch must run eagerly; empty if it may be replayed.
std::string eager_reason(const FitOptions& options, const Purity& purity, bool callbacks_may_change_model,
                         int64_t batches);

/// The number in a tensor of one element, without a trip through the dispatcher if it is on the CPU.
double number_in(const Tensor& scalar);

}  // namespace credence
