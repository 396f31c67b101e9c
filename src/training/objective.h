#pragma once

#include <credence/replay/step.h>
#include <credence/training/fit.h>

#include <span>

namespace credence {

/// The loss terms and gradients of batches of one size, replayed when it may be.
class Objective {
 public:
  /// What every objective of one fit reads.
  struct Inputs {
    Sequential model;
    Tensor x;
    Tensor y;
    Tensor kl_weight;  // changed in place
    int64_t samples;
    at::Generator generator;
    std::vector<Tensor> trainable;
  };

  Objective(const Inputs& inputs, int64_t batch_size);
  Objective(const Objective&) = delete;
  Objective& operator=(const Objective&) = delete;

  /// A batch of all the rows needs no indices.
  void choose_rows(std::span<const int64_t> rows);
  /// Throws NumericalError, naming the cause, unless every term and gradient is finite.
  void evaluate();

  /// The total, the nll, the KL terms and then the priors.
  [[nodiscard]] std::span<const Tensor> terms() const {
    return results_.first(results_.size() - inputs_.trainable.size());
  }
  [[nodiscard]] const std::vector<std::string>& kl_names() const { return kl_names_; }
  [[nodiscard]] const std::vector<std::string>& prior_names() const { return prior_names_; }
  [[nodiscard]] std::span<const Tensor> gradients() const { return results_.last(inputs_.trainable.size()); }

  replay::Step& step() { return step_; }

 private:
  std::vector<Tensor> compute();
  [[nodiscard]] Batch batch() const;
  [[nodiscard]] std::string describe_failure() const;

  const Inputs& inputs_;
  Tensor rows_;  // on the CPU; undefined for the full batch
  std::vector<std::string> kl_names_;
  std::vector<std::string> prior_names_;
  replay::Step step_;
  std::span<const Tensor> results_;
};

/// The number in a tensor of one element, without a trip through the dispatcher if it is on the CPU.
double number_in(const Tensor& scalar);

}  // namespace credence
