#pragma once

#include "training/objective.h"

namespace credence {

/// Averages the loss terms of an epoch's batches into a History.
class Ledger {
 public:
  void add(const Objective& objective, int64_t rows);
  /// The mean loss of the epoch so far.
  [[nodiscard]] double loss() const { return sums_.front() / static_cast<double>(rows_); }
  void close_epoch(const Objective& objective, History& history);

 private:
  std::vector<double> sums_;
  int64_t rows_ = 0;
};

}  // namespace credence
