#pragma once

#include "partitions/loops/blocked_gibbs.h"

namespace credence::partitions {

/// Copies of a finite mixture that differ in the concentration of their weights' prior, and swap states.
class Ladder {
 public:
  /// Each rung has a concentration and a start. The concentrations fall, and the last is the target's.
  Ladder(const Conjugate& data, int64_t components, std::span<const double> concentrations,
         std::span<const Partition> starts);

  [[nodiscard]] int64_t rungs() const { return std::ssize(mixtures_); }
  [[nodiscard]] const FiniteMixture& at(int64_t rung) const { return mixtures_[rung]; }

  // The labels are the state. Parameters are drawn from them, and are out of date after any other step.
  void draw_parameters(ScalarRandom& random);
  void draw_labels(ScalarRandom& random);
  /// Returns whether the number of occupied components changed.
  bool split_or_merge(int64_t rung, int64_t particles, ScalarRandom& random);
  /// Proposes to swap a rung's state with the next one's, and returns whether it did.
  bool swap(int64_t rung, ScalarRandom& random);

 private:
  const Conjugate& data_;
  int64_t components_;
  std::span<const double> concentrations_;
  std::vector<PartitionPrior> priors_;
  std::vector<FiniteMixture> mixtures_;
  Tile tile_;
};

}  // namespace credence::partitions
