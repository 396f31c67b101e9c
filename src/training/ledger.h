#pragma once

#include "training/objective.h"

namespace credence {

/// Averages the loss terms of an epoch's batches into a History.
class Ledger {
 public:
  void add(const Objective& objective, int64_t rows);
  /// The mean loss of the epoch so far.
  [[nodiscard]] double loss() const { return sums_.front() / static_cast<double>(rows_); }
  void close_epoch(History& history);
  void keep(const FitArchive& archive);

 private:
  using Names = std::vector<std::string>;

  // Of the last batch, which may have come before a checkpoint.
  [[nodiscard]] const Names& kl_names() const { return last_ != nullptr ? last_->kl_names() : kept_kl_names_; }
  [[nodiscard]] const Names& prior_names() const { return last_ != nullptr ? last_->prior_names() : kept_prior_names_; }

  const Objective* last_ = nullptr;
  Names kept_kl_names_;
  Names kept_prior_names_;
  std::vector<double> sums_;
  int64_t rows_ = 0;
};

}  // namespace credence
