#pragma once

#include <credence/training/callbacks.h>
#include <credence/training/communicator.h>
#include <credence/training/loss.h>

namespace credence {

struct FitOptions {
  /// By default as many as make 2,000 steps, and at least 10.
  TORCH_ARG(std::optional<int64_t>, epochs);
  /// A loader makes its own batches, in its own order, so this and `shuffle` do not apply to one.
  TORCH_ARG(int64_t, batch_size) = 128;
  TORCH_ARG(bool, shuffle) = true;
  /// Of the Adam that `fit` makes when it is given no optimizer; 0.005 by default.
  TORCH_ARG(std::optional<double>, learning_rate);
  /// Monte Carlo samples for each row and step.
  TORCH_ARG(int64_t, samples) = 1;
  /// Above 1, the importance-weighted bound over this many draws of each row's latent variables.
  TORCH_ARG(int64_t, importance_samples) = 1;
  TORCH_ARG(double, kl_weight) = 1;
  /// One for each row. A row of weight 2 counts as if it were there twice.
  TORCH_ARG(Tensor, weights);
  /// A bound on each element of the gradient, and then one on its whole length.
  TORCH_ARG(std::optional<double>, clip_value);
  TORCH_ARG(std::optional<double>, clip_norm);

  /// Scored after each epoch: a loader, or tensors as validation(x, y).
  TORCH_ARG(std::optional<Batches>, validation);
  /// Or the share of the rows, chosen at random, to hold out for that.
  TORCH_ARG(double, validation_split) = 0;
  /// The draws through a stochastic model for those scores. They are the same in every epoch.
  TORCH_ARG(int64_t, validation_samples) = 20;

  TORCH_ARG(std::vector<Callback>, callbacks);
  /// One more callback, after those.
  TORCH_ARG(std::function<void(EpochEnd&)>, on_epoch_end);

  /// For shuffling and our layers' draws. By default one is drawn from the global generator.
  TORCH_ARG(std::optional<uint64_t>, seed);
  /// A progress bar on standard error; by default, if that is a terminal.
  TORCH_ARG(std::optional<bool>, progress);
  /// With false, every step runs eagerly and the optimizer's own step() is used.
  TORCH_ARG(bool, replay) = true;
  /// Trains together with other processes, which make the same call with the same data. Each takes a share of every
  /// batch.
  TORCH_ARG(std::shared_ptr<Communicator>, communicator);

 public:
  /// A density model needs no `y`.
  FitOptions& validation(const TensorGroup& x, const TensorGroup& y, const Tensor& weights = {}) {
    return validation(Batches(Batch{x, y, {}, weights}));
  }
};

struct FitFunction {
  History operator()(const Model& model, const TensorGroup& x, const TensorGroup& y,
                     const FitOptions& options = {}) const;
  History operator()(const Model& model, torch::optim::Optimizer& optimizer, const TensorGroup& x, const TensorGroup& y,
                     const FitOptions& options = {}) const;

  // For a density model.
  History operator()(const Model& model, const Tensor& x, const FitOptions& options = {}) const {
    return (*this)(model, x, TensorGroup(), options);
  }
  History operator()(const Model& model, torch::optim::Optimizer& optimizer, const Tensor& x,
                     const FitOptions& options = {}) const {
    return (*this)(model, optimizer, x, TensorGroup(), options);
  }

  // From a loader. One more pass over it comes first, to count and check the rows and to build from a sample of them.
  History operator()(const Model& model, const Batches& data, const FitOptions& options = {}) const;
  History operator()(const Model& model, torch::optim::Optimizer& optimizer, const Batches& data,
                     const FitOptions& options = {}) const;
};

/// Builds the model and minimises its loss. Bad data or options throw std::invalid_argument before the first step. A
/// loss or gradient that is not finite throws NumericalError, and that step's update is not made.
inline constexpr FitFunction fit{};  // NOLINT(readability-identifier-naming): called as a function

}  // namespace credence
