#include "partitions/loops/partition.h"

#include <algorithm>
#include <cmath>

namespace credence::partitions {

Partition Partition::of(std::vector<int32_t> labels) {
  std::vector<int32_t> renamed(std::ranges::max(labels) + 1, -1);
  int32_t clusters = 0;
  for (int32_t& label : labels) {
    if (renamed[label] < 0) renamed[label] = clusters++;
    label = renamed[label];
  }
  return {.labels = std::move(labels), .clusters = clusters};
}

std::vector<double> cluster_sums(const Conjugate& data, std::span<const int32_t> labels, int64_t clusters) {
  const int64_t features = data.features();
  std::vector<double> sums(clusters * features);
  std::vector<double> tile(features * Conjugate::kTile);
  for (int64_t begin = 0; begin < data.rows(); begin += Conjugate::kTile) {
    const int64_t count = std::min(Conjugate::kTile, data.rows() - begin);
    data.write_features(begin, count, tile.data());
    for (int64_t t = 0; t < count; ++t) {
      double* total = &sums[labels[begin + t] * features];
      for (int64_t f = 0; f < features; ++f) total[f] += tile[f * Conjugate::kTile + t];
    }
  }
  return sums;
}

std::vector<double> cluster_states(const Conjugate& data, std::span<const double> sums) {
  const int64_t clusters = std::ssize(sums) / data.features();
  std::vector<double> states(clusters * data.state_size());
  for (int64_t k = 0; k < clusters; ++k) data.write_state(&sums[k * data.features()], &states[k * data.state_size()]);
  return states;
}

double log_joint(const Conjugate& data, const PartitionPrior& prior, std::span<const double> sums) {
  const std::vector<double> states = cluster_states(data, sums);
  std::vector<int64_t> sizes;
  double total = 0;
  for (int64_t at = 0; at < std::ssize(states); at += data.state_size()) {
    sizes.push_back(static_cast<int64_t>(states[at]));
    total += data.log_marginal(&states[at]);
  }
  return total + prior.log_prob(sizes);
}

std::vector<double> next_weights(const Conjugate& data, const PartitionPrior& prior, std::span<const double> sums) {
  std::vector<double> weights;
  for (int64_t at = 0; at < std::ssize(sums); at += data.features()) weights.push_back(prior.join_weight(sums[at]));
  if (const double open = prior.open_weight(std::ssize(weights)); open > 0) weights.push_back(open);
  return weights;
}

std::vector<double> draw_log_weights(const Conjugate& data, const PartitionPrior& prior, std::span<const double> sums,
                                     ScalarRandom& random) {
  std::vector<double> weights = next_weights(data, prior, sums);
  draw_log_dirichlet(weights, random);
  weights.resize(sums.size() / data.features());
  return weights;
}

void draw_log_dirichlet(std::span<double> values, ScalarRandom& random) {
  for (double& value : values) value = random.log_gamma(value);
  const double largest = std::ranges::max(values);
  double total = 0;
  for (const double value : values) total += std::exp(value - largest);
  const double log_total = largest + std::log(total);
  for (double& value : values) value -= log_total;
}

}  // namespace credence::partitions
