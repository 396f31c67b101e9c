#pragma once

#include <cstdint>
#include <limits>
#include <span>

namespace credence {

/// An exchangeable prior over partitions. Each point in turn joins a cluster or opens one, with the weights below.
class PartitionPrior {
 public:
  /// Expects about concentration log(1 + N / concentration) clusters among N points.
  static PartitionPrior dirichlet_process(double concentration = 1);
  /// The number of clusters grows as N^discount. Needs 0 <= discount < 1 and concentration > -discount.
  static PartitionPrior pitman_yor(double concentration, double discount);
  /// The occupied components of a mixture whose weights are Dirichlet(concentration, ..., concentration).
  static PartitionPrior finite_dirichlet(int64_t components, double concentration = 1);

  [[nodiscard]] double join_weight(double size) const { return size - discount_; }
  /// When there are `clusters` already.
  [[nodiscard]] double open_weight(int64_t clusters) const {
    if (clusters == 0) return 1;
    return clusters < max_clusters_ ? concentration_ + static_cast<double>(clusters) * discount_ : 0;
  }
  [[nodiscard]] int64_t max_clusters() const { return max_clusters_; }

  /// Of one partition whose clusters have these sizes. Sizes of zero are passed over.
  [[nodiscard]] double log_prob(std::span<const int64_t> sizes) const;

 private:
  static constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

  PartitionPrior(double concentration, double discount, int64_t max_clusters)
      : concentration_(concentration), discount_(discount), max_clusters_(max_clusters) {}

  double concentration_;
  double discount_;  // negative for a finite mixture
  int64_t max_clusters_;
};

}  // namespace credence
