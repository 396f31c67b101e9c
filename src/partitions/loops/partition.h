#pragma once

#include <credence/partitions/partition_prior.h>

#include "partitions/loops/conjugate.h"

namespace credence::partitions {

/// Labels from 0 to clusters - 1, numbered in order of first appearance.
struct Partition {
  std::vector<int32_t> labels;
  int64_t clusters = 0;

  /// From any labels that are not negative.
  static Partition of(std::vector<int32_t> labels);
};

/// The sums [clusters, features] of the rows with each label.
std::vector<double> cluster_sums(const Conjugate& data, std::span<const int32_t> labels, int64_t clusters);

/// The states [clusters, state_size] for those sums.
std::vector<double> cluster_states(const Conjugate& data, std::span<const double> sums);

/// log p(partition) + log p(data | partition), from its clusters' sums.
double log_joint(const Conjugate& data, const PartitionPrior& prior, std::span<const double> sums);

/// The prior's weights for the next row: of joining each cluster, and then of opening one unless it cannot.
std::vector<double> next_weights(const Conjugate& data, const PartitionPrior& prior, std::span<const double> sums);

/// Draws the logarithm of each cluster's weight in the mixture.
std::vector<double> draw_log_weights(const Conjugate& data, const PartitionPrior& prior, std::span<const double> sums,
                                     ScalarRandom& random);

/// Replaces concentrations by the logarithm of a Dirichlet draw, which is finite however small they are.
void draw_log_dirichlet(std::span<double> values, ScalarRandom& random);

/// Unlike std::shuffle, gives the same order with every compiler.
template <class T>
void shuffle(std::span<T> values, ScalarRandom& random) {
  for (int64_t i = std::ssize(values) - 1; i > 0; --i) std::swap(values[i], values[random.below(i + 1)]);
}

/// Draws each row's cluster given all the others'.
void gibbs_sweep(const Conjugate& data, const PartitionPrior& prior, Partition& partition, ScalarRandom& random);

/// A starting point: in random order, draws each row's cluster given those before it.
Partition allocate_in_turn(const Conjugate& data, const PartitionPrior& prior, ScalarRandom& random);

/// Particle Gibbs split-merge: redraws the clusters of two random rows as one cluster, or as two that part them.
/// Returns whether the number of clusters changed.
bool split_or_merge(const Conjugate& data, const PartitionPrior& prior, int64_t particles, Partition& partition,
                    ScalarRandom& random);

}  // namespace credence::partitions
