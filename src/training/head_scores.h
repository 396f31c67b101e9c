#pragma once

#include <credence/training/evaluate.h>

namespace credence {

/// The scores of one head: first a few weighted sums for each batch, then figures from the totals of those.
class HeadScores {
 public:
  /// No score applies.
  HeadScores() = default;
  /// Learns from a predictive distribution and its targets which scores apply.
  HeadScores(const Distribution& example, const Tensor& targets);

  /// A vector of sums over the rows, which have these weights.
  [[nodiscard]] Tensor sums(const Distribution& p, const Tensor& targets, const Tensor& weights) const;
  /// From such sums, divided by the total weight. It takes its own from the front of `means`.
  void fill(std::span<const double>& means, Evaluation& evaluation) const;

 private:
  enum class Classes : uint8_t { kNone, kBinary, kOneHot, kLabels };

  /// The probability of the likeliest class, and whether that is the target's.
  [[nodiscard]] std::pair<Tensor, Tensor> best_guess(const Distribution& p, const Tensor& targets) const;
  /// For each level, the chance that the target lies inside the central interval of that level.
  [[nodiscard]] Tensor coverage(const Distribution& p, const Tensor& targets) const;

  Classes classes_ = Classes::kNone;
  int64_t class_count_ = 0;
  bool has_mean_ = false;
  bool has_cdf_ = false;
  bool is_integer_ = false;
};

}  // namespace credence
