#include "partitions/loops/ladder.h"

#include <algorithm>

namespace credence::partitions {

Ladder::Ladder(const Conjugate& data, int64_t components, std::span<const double> concentrations,
               std::span<const Partition> starts)
    : data_(data), components_(components), concentrations_(concentrations), tile_(data, components) {
  for (const Partition& start : starts) mixtures_.emplace_back(data, components, start);
  for (const double concentration : concentrations)
    priors_.push_back(PartitionPrior::finite_dirichlet(components, concentration));
}

void Ladder::draw_parameters(ScalarRandom& random) {
  for (int64_t rung = 0; rung < rungs(); ++rung) mixtures_[rung].draw_parameters(concentrations_[rung], random);
}

void Ladder::draw_labels(ScalarRandom& random) {
  for (tile_.begin = 0; tile_.begin < data_.rows(); tile_.begin += Conjugate::kTile) {
    tile_.count = std::min(Conjugate::kTile, data_.rows() - tile_.begin);
    data_.write_features(tile_.begin, tile_.count, tile_.features.data());
    for (FiniteMixture& mixture : mixtures_) mixture.draw_labels(tile_, random);
  }
}

bool Ladder::split_or_merge(int64_t rung, int64_t particles, ScalarRandom& random) {
  Partition partition = mixtures_[rung].partition();
  const bool changed = partitions::split_or_merge(data_, priors_[rung], particles, partition, random);
  mixtures_[rung] = FiniteMixture(data_, components_, partition);
  return changed;
}

// The likelihood cancels. The weights are integrated out, since given them the empty components' logarithms, of the
// order of -1 / concentration, would veto most swaps.
bool Ladder::swap(int64_t rung, ScalarRandom& random) {
  const std::vector<int64_t> upper = mixtures_[rung].sizes();
  const std::vector<int64_t> lower = mixtures_[rung + 1].sizes();
  const double log_ratio = priors_[rung].log_prob(lower) - priors_[rung].log_prob(upper) +
                           priors_[rung + 1].log_prob(upper) - priors_[rung + 1].log_prob(lower);
  if (-random.exponential() > log_ratio) return false;
  std::swap(mixtures_[rung], mixtures_[rung + 1]);
  return true;
}

}  // namespace credence::partitions
