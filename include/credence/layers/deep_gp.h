#pragma once

#include <credence/kernels/kernel.h>
#include <credence/layers/sequential.h>
#include <credence/parameters/shared.h>

namespace credence {

struct DeepGPOptions {
  /// The number of GP layers, the last one included.
  TORCH_ARG(int64_t, layers) = 2;
  /// In each layer; by default 100, or the number of rows if that is less.
  TORCH_ARG(std::optional<int64_t>, inducing);
  /// Of the last GP: as many as the likelihood needs for one row.
  TORCH_ARG(int64_t, outputs) = 1;
  /// Of each hidden layer; by default as many as the model has inputs, and at most 30.
  TORCH_ARG(std::optional<int64_t>, width);
  /// Each layer gets its own clone. kernels::SquaredExponential by default.
  TORCH_ARG(Shared<kernels::Kernel>, kernel);
  /// Whether the hidden layers' linear means are trained; by default, given 5 rows for each of a mean's weights. They
  /// start as the identity, or as a projection on principal axes.
  TORCH_ARG(std::optional<bool>, train_means);
  /// layers::GaussianLikelihood by default.
  TORCH_ARG(std::optional<Stage>, likelihood);
  TORCH_ARG(bool, standardize_inputs) = true;
  /// By default, with a Gaussian, heteroscedastic or Student-t likelihood. Its parameters are then in standard units.
  TORCH_ARG(std::optional<bool>, standardize_targets);
};

/// Standardize, hidden GPs with linear means, a last GP, the likelihood, Destandardize.
Sequential deep_gp(const DeepGPOptions& options = {});

}  // namespace credence
