#include <algorithm>
#include <cmath>
#include <numeric>

#include "partitions/loops/partition.h"

namespace credence::partitions {
namespace {

/// The clusters during a sweep. Each keeps its slot, so that emptying one relabels no rows.
class Slots {
 public:
  static constexpr int32_t kNone = -1;

  Slots(const Conjugate& data, const PartitionPrior& prior, std::vector<double> states)
      : data_(data), prior_(prior), empty_(data.empty_state()), states_(std::move(states)) {
    while (occupied_.size() * empty_.size() < states_.size())
      occupied_.push_back(static_cast<int32_t>(occupied_.size()));
  }

  /// The new slot of a row that is in slot `own`, or in none. Most rows stay, and then no state is written.
  int32_t redraw(int64_t row, int32_t own, ScalarRandom& random) {
    if (own != kNone && state(own)[0] == 1) {
      std::erase(occupied_, own);
      vacant_.push_back(own);
      own = kNone;
    }
    const int64_t choice = choose(row, own, random);
    const int32_t slot = choice < std::ssize(occupied_) ? occupied_[choice] : open();
    if (slot == own) return own;
    if (own != kNone) data_.update(state(own), row, -1);
    data_.update(state(slot), row, 1);
    return slot;
  }

 private:
  double* state(int32_t slot) { return &states_[slot * empty_.size()]; }

  /// An index into the occupied slots, or one past them for a new cluster.
  int64_t choose(int64_t row, int32_t own, ScalarRandom& random) {
    const int64_t clusters = std::ssize(occupied_);
    const double open_weight = prior_.open_weight(clusters);
    weights_.resize(clusters + (open_weight > 0 ? 1 : 0));
    for (int64_t k = 0; k < clusters; ++k) {
      const double* cluster = state(occupied_[k]);
      weights_[k] =
          occupied_[k] == own ? data_.log_predictive_without(cluster, row) : data_.log_predictive(cluster, row);
    }
    if (open_weight > 0) weights_.back() = data_.log_predictive(empty_.data(), row);
    const double largest = std::ranges::max(weights_);
    for (int64_t k = 0; k < std::ssize(weights_); ++k) {
      const double prior =
          k == clusters ? open_weight : prior_.join_weight(state(occupied_[k])[0] - (occupied_[k] == own ? 1 : 0));
      // The floor keeps exp, and the product, off their slow paths for subnormal numbers.
      weights_[k] = prior * std::exp(std::max(weights_[k] - largest, -500.0));
    }
    return random.categorical(weights_);
  }

  int32_t open() {
    if (vacant_.empty()) {
      vacant_.push_back(static_cast<int32_t>(occupied_.size()));
      states_.resize(states_.size() + empty_.size());
    }
    occupied_.push_back(vacant_.back());
    vacant_.pop_back();
    std::ranges::copy(empty_, state(occupied_.back()));
    return occupied_.back();
  }

  const Conjugate& data_;
  const PartitionPrior& prior_;
  const std::vector<double>& empty_;
  std::vector<double> states_, weights_;
  std::vector<int32_t> occupied_, vacant_;
};

}  // namespace

void gibbs_sweep(const Conjugate& data, const PartitionPrior& prior, Partition& partition, ScalarRandom& random) {
  // The states are made afresh for each sweep, so that the rounding of their updates does not build up.
  Slots slots(data, prior, cluster_states(data, cluster_sums(data, partition.labels, partition.clusters)));
  for (int64_t row = 0; row < data.rows(); ++row)
    partition.labels[row] = slots.redraw(row, partition.labels[row], random);
  partition = Partition::of(std::move(partition.labels));
}

Partition allocate_in_turn(const Conjugate& data, const PartitionPrior& prior, ScalarRandom& random) {
  std::vector<int32_t> order(data.rows());
  std::iota(order.begin(), order.end(), 0);
  shuffle<int32_t>(order, random);
  Slots slots(data, prior, {});
  std::vector<int32_t> labels(data.rows());
  for (const int32_t row : order) labels[row] = slots.redraw(row, Slots::kNone, random);
  return Partition::of(std::move(labels));
}

}  // namespace credence::partitions
