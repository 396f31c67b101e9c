#pragma once

#include <credence/training/evaluate.h>

#include <map>

namespace credence {

/// Each series has one value for each epoch: the mean over its rows, as they were trained on. Loss describes the terms.
struct History {
  std::vector<double> loss;
  std::vector<double> nll;
  std::vector<double> negative_elbo;  ///< the loss with a KL weight of 1, and no importance weights
  std::map<std::string, std::vector<double>> kl;
  std::map<std::string, std::vector<double>> priors;

  /// With validation data: their scores at the end of each epoch, and Evaluation::loss() of those.
  std::vector<Evaluation> validation;
  std::vector<double> validation_loss;
  /// With validation_split: the indices of the rows that were held out. The others trained, in their order.
  Tensor validation_rows;
  /// The epoch, counted from zero, whose weights the model ends with, if a callback put them back.
  std::optional<int64_t> restored_epoch;

  int64_t steps = 0;
  int64_t replayed_steps = 0;
  /// If the steps could not be replayed: why, and what would change that.
  std::string eager_reason;
  double seconds = 0;

  /// Of the steps, those that a checkpoint had already taken. The series and the seconds include them too.
  int64_t resumed_steps = 0;
  /// Whether FitState::interrupt ended the fit. An unfinished epoch is in `steps`, but in no series.
  bool interrupted = false;
};

}  // namespace credence
