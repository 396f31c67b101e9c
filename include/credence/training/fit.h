#pragma once

#include <credence/training/loss.h>
#include <torch/optim/optimizer.h>

#include <map>

namespace credence {

/// Each series has one value for each epoch: the mean over its rows, as they were trained on. Loss describes the terms.
struct History {
  std::vector<double> loss;
  std::vector<double> nll;
  std::vector<double> negative_elbo;  ///< the loss with a KL weight of 1
  std::map<std::string, std::vector<double>> kl;
  std::map<std::string, std::vector<double>> priors;

  int64_t steps = 0;
  int64_t replayed_steps = 0;
  /// If the steps could not be replayed: why, and what would change that.
  std::string eager_reason;
  double seconds = 0;
};

/// What a callback sees and may change. Changes to it, to the optimizer or to the model apply from the next step.
struct EpochEnd {
  int64_t epoch;  ///< counted from zero
  const History& history;
  torch::optim::Optimizer& optimizer;
  double kl_weight;
  bool stop = false;
};

struct FitOptions {
  /// By default as many as make 2,000 steps, and at least 10.
  TORCH_ARG(std::optional<int64_t>, epochs);
  TORCH_ARG(int64_t, batch_size) = 128;
  /// Of the Adam that `fit` makes when it is given no optimizer; 0.005 by default.
  TORCH_ARG(std::optional<double>, learning_rate);
  TORCH_ARG(bool, shuffle) = true;
  /// Monte Carlo samples for each row and step.
  TORCH_ARG(int64_t, samples) = 1;
  TORCH_ARG(double, kl_weight) = 1;
  /// For shuffling and our layers' draws. By default one is drawn from the global generator.
  TORCH_ARG(std::optional<uint64_t>, seed);
  /// A progress bar on standard error; by default, if that is a terminal.
  TORCH_ARG(std::optional<bool>, progress);
  /// With false, every step runs eagerly and the optimizer's own step() is used.
  TORCH_ARG(bool, replay) = true;
  TORCH_ARG(std::function<void(EpochEnd&)>, on_epoch_end);
};

struct FitFunction {
  History operator()(const Sequential& model, const Tensor& x, const Tensor& y, const FitOptions& options = {}) const;
  History operator()(const Sequential& model, torch::optim::Optimizer& optimizer, const Tensor& x, const Tensor& y,
                     const FitOptions& options = {}) const;

  // For a density model.
  History operator()(const Sequential& model, const Tensor& x, const FitOptions& options = {}) const {
    return (*this)(model, x, Tensor(), options);
  }
  History operator()(const Sequential& model, torch::optim::Optimizer& optimizer, const Tensor& x,
                     const FitOptions& options = {}) const {
    return (*this)(model, optimizer, x, Tensor(), options);
  }
};

/// Builds the model and minimises its loss. Bad data or options throw std::invalid_argument before the first step. A
/// loss or gradient that is not finite throws NumericalError, and that step's update is not made.
inline constexpr FitFunction fit{};  // NOLINT(readability-identifier-naming): called as a function

}  // namespace credence
