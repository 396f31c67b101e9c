#pragma once

#include <credence/diagnostics/draws.h>
#include <credence/distributions/distribution.h>
#include <credence/partitions/component_prior.h>
#include <credence/partitions/partition_prior.h>
#include <credence/partitions/summaries.h>

namespace credence {

namespace partitions {
class ComponentModel;
}

/// The posterior over partitions of some points, as `cluster` and `overfitted_mixture` return it.
class Clustering {
 public:
  Clustering(std::shared_ptr<const partitions::ComponentModel> model, PartitionPrior prior, Draws draws, Tensor labels);

  /// "clusters", their number; "log_joint", log p(partition, points); and "largest_weight" in the mixture. The
  /// statistic "splits_and_merges" counts the moves since the draw before that changed the number of clusters.
  [[nodiscard]] const Draws& draws() const { return draws_; }
  [[nodiscard]] std::vector<std::string> warnings() const { return draws_.warnings(); }
  [[nodiscard]] bool is_reliable() const { return draws_.is_reliable(); }
  void add_warning(std::string text) { draws_.add_warning(std::move(text)); }

  /// int32 [chain, kept, N], numbered in order of first appearance. Every draw is kept unless that would pass
  /// `max_labels`.
  [[nodiscard]] const Tensor& labels() const { return labels_; }
  /// With its defaults filled in.
  [[nodiscard]] const ComponentPrior& component_prior() const;

  /// Element k is the probability that there are k clusters.
  [[nodiscard]] Tensor cluster_count_probs() const;

  // These use at most `draws` of the kept draws, evenly spaced.
  /// The probability that two points share a cluster, among the given rows [n] or among all.
  [[nodiscard]] Tensor co_clustering(const Tensor& rows = {}, int64_t draws = 1000) const;
  [[nodiscard]] Tensor point_estimate(PartitionLoss loss = PartitionLoss::kVariationOfInformation,
                                      int64_t draws = 200) const;
  /// Of a new point: a MixtureSameFamily of Student's t, or of Bernoullis, with the dtype and device of the points.
  [[nodiscard]] Distribution predictive(int64_t draws = 200) const;

  /// The parameters given that there are K `clusters`, by default the likeliest number, relabelled by `zswitch` and in
  /// order of falling weight: "weights" [K] with "mean" [K, D] and "covariance" [K, D, D], or with "probs" [K, D]. For
  /// points [N] they are "mean", "variance" and "probs" [K]. The weights leave out that of the unoccupied components.
  [[nodiscard]] Draws components(std::optional<int64_t> clusters = {}, const Generator& generator = {}) const;

 private:
  std::shared_ptr<const partitions::ComponentModel> model_;
  PartitionPrior prior_;
  Draws draws_;
  Tensor labels_;
};

/// The probable numbers of clusters, and the draws' diagnostics.
std::ostream& operator<<(std::ostream& stream, const Clustering& clustering);

}  // namespace credence
