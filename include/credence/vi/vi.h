#pragma once

#include <credence/diagnostics/draws.h>
#include <credence/vi/surrogates.h>
#include <torch/optim/optimizer.h>

namespace credence {

struct ViOptions {
  /// By default 3000, or 20 passes over the rows if minibatches need more. With 0, a built surrogate is only checked.
  TORCH_ARG(std::optional<int64_t>, steps);
  /// Draws for each step, in mirrored pairs.
  TORCH_ARG(int64_t, samples) = 2;
  /// Rows for each step, for a model that calls Trace::rows. By default all.
  TORCH_ARG(std::optional<int64_t>, batch_size);
  /// Of the default optimizer, Adam, in the surrogate's units. It falls to zero along a cosine.
  TORCH_ARG(double, learning_rate) = 0.05;
  /// Whether a new surrogate starts with a search for its place and units, and the units follow it as it trains.
  TORCH_ARG(bool, adapt) = true;
  /// Variables without starting values start within this distance of zero.
  TORCH_ARG(double, radius) = 2;
  /// How many draws the result has.
  TORCH_ARG(int64_t, draws) = 2000;
  /// Whether to compare those with the posterior, which takes a pass over all the data for each.
  TORCH_ARG(bool, check) = true;
  /// A progress bar on standard error; by default, if that is a terminal.
  TORCH_ARG(std::optional<bool>, progress);
  TORCH_ARG(Replay, replay) = Replay::kYes;
  TORCH_ARG(Generator, generator);
};

struct ViResult {
  surrogates::Handle surrogate;
  /// One chain of independent draws, or the one point of a point mass, with the fit's warnings. Its statistics are
  /// lp_approx, the surrogate's log density, and after a check lp and log_weight: the smoothed importance weights.
  Draws draws{};
  /// [steps]: each one's estimate of the negative ELBO. It is infinite where the model refused a draw.
  Tensor losses{};
  // From the check, or else NaN. For a point mass the ELBO is the log density, and there is no k.
  double elbo = NAN;
  double elbo_error = NAN;
  double pareto_k = NAN;
  /// How the model was run in training.
  replay::Report replay{};

  const Tensor& operator[](std::string_view name) const { return draws[name]; }
  [[nodiscard]] std::vector<std::string> warnings() const { return draws.warnings(); }
  [[nodiscard]] bool is_reliable() const { return draws.is_reliable(); }
};

/// Trains the surrogate in place to maximise the evidence lower bound, and draws from it.
ViResult vi(const Posterior& posterior, const surrogates::Handle& surrogate, const ViOptions& options = {});
/// With your own optimizer of the surrogate's parameters. Its learning rate is left alone.
ViResult vi(const Posterior& posterior, const surrogates::Handle& surrogate, torch::optim::Optimizer& optimizer,
            const ViOptions& options = {});
/// With a new mean-field surrogate.
ViResult vi(const Posterior& posterior, const ViOptions& options = {});

struct ElboOptions {
  TORCH_ARG(int64_t, samples) = 1;
  /// The indices of a minibatch.
  TORCH_ARG(Tensor, rows);
  TORCH_ARG(Generator, generator);
};

/// An unbiased estimate of the evidence lower bound, for a loop of your own or for compile(). Its gradient reaches the
/// built surrogate, and any tensor that the model reads.
Tensor elbo(const Posterior& posterior, const surrogates::Handle& surrogate, const ElboOptions& options = {});

std::ostream& operator<<(std::ostream& stream, const ViResult& result);

}  // namespace credence
