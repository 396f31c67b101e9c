#include "partitions/loops/agreement.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace credence::partitions {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A candidate partition with its contingency table against each draw. Losses leave out the draws' own terms.
class Candidate {
 public:
  /// `cells` [rows, draws] gives each row's cluster in each draw, in one numbering over all draws' `total` clusters.
  Candidate(std::span<const int32_t> cells, int64_t total, std::span<const double> f, const Partition& start,
            int64_t capacity)
      : cells_(cells),
        f_(f),
        labels_(start.labels),
        draws_(std::ssize(cells) / std::ssize(labels_)),
        capacity_(capacity),
        sizes_(capacity),
        shared_(total * capacity) {
    for (int64_t row = 0; row < std::ssize(labels_); ++row) count(row, 1);
  }

  [[nodiscard]] Partition partition() const { return Partition::of(labels_); }

  [[nodiscard]] double loss() const {
    const auto sum = [&](const std::vector<int32_t>& counts) {
      return std::accumulate(counts.begin(), counts.end(), 0.0, [&](double total, int32_t n) { return total + f_[n]; });
    };
    return sum(sizes_) - shared_weight() * sum(shared_);
  }

  /// Moves each row to its best cluster. Returns whether any moved.
  bool move_rows() {
    bool moved = false;
    std::vector<double> costs(capacity_);
    for (int64_t row = 0; row < std::ssize(labels_); ++row) {
      count(row, -1);
      std::ranges::fill(costs, 0);
      for (const int32_t cell : cells_of(row)) {
        for (int64_t k = 0; k < capacity_; ++k) costs[k] += growth(shared_[cell * capacity_ + k]);
      }
      for (int64_t k = 0; k < capacity_; ++k) costs[k] = growth(sizes_[k]) - shared_weight() * costs[k];
      const auto best = std::ranges::min_element(costs);
      if (*best < costs[labels_[row]] - kLeastGain) {
        labels_[row] = static_cast<int32_t>(best - costs.begin());
        moved = true;
      }
      count(row, 1);
    }
    return moved;
  }

  /// Merges the two clusters for which that gains most. Returns whether any did gain.
  bool merge_clusters() {
    std::vector<double> costs(capacity_ * capacity_);
    add_merger_costs(sizes_.data(), 1, costs);
    for (int64_t at = 0; at < std::ssize(shared_); at += capacity_)
      add_merger_costs(&shared_[at], -shared_weight(), costs);
    const int64_t best = std::ranges::min_element(costs) - costs.begin();
    if (costs[best] > -kLeastGain) return false;
    for (int64_t row = 0; row < std::ssize(labels_); ++row) {
      if (labels_[row] != best / capacity_) continue;
      count(row, -1);
      labels_[row] = static_cast<int32_t>(best % capacity_);
      count(row, 1);
    }
    return true;
  }

 private:
  static constexpr double kLeastGain = 1e-6;  // above rounding, so that ties do not cycle

  [[nodiscard]] double shared_weight() const { return 2 / static_cast<double>(draws_); }
  [[nodiscard]] double growth(int32_t n) const { return f_[n + 1] - f_[n]; }
  [[nodiscard]] std::span<const int32_t> cells_of(int64_t row) const { return cells_.subspan(row * draws_, draws_); }

  void count(int64_t row, int32_t change) {
    sizes_[labels_[row]] += change;
    for (const int32_t cell : cells_of(row)) shared_[cell * capacity_ + labels_[row]] += change;
  }

  void add_merger_costs(const int32_t* counts, double weight, std::vector<double>& costs) const {
    for (int64_t a = 0; a < capacity_; ++a) {
      for (int64_t b = 0; b < a && counts[a] > 0; ++b)
        costs[a * capacity_ + b] += weight * (f_[counts[a] + counts[b]] - f_[counts[a]] - f_[counts[b]]);
    }
  }

  std::span<const int32_t> cells_;
  std::span<const double> f_;
  std::vector<int32_t> labels_;
  int64_t draws_, capacity_;
  std::vector<int32_t> sizes_, shared_;  // [capacity] and [total, capacity]
};

}  // namespace

void write_co_clustering(std::span<const int32_t> labels, int64_t rows, double* shares) {
  constexpr int64_t kBlock = 32;  // rows that stay in the cache while the others pass
  const int64_t draws = std::ssize(labels) / rows;
  for (int64_t begin = 0; begin < rows; begin += kBlock) {
    for (int64_t i = begin; i < rows; ++i) {
      for (int64_t j = begin; j < std::min(begin + kBlock, i + 1); ++j) {
        int32_t agreeing = 0;
        for (int64_t s = 0; s < draws; ++s) agreeing += labels[i * draws + s] == labels[j * draws + s] ? 1 : 0;
        shares[i * rows + j] = shares[j * rows + i] = agreeing / static_cast<double>(draws);
      }
    }
  }
}

Partition least_expected_loss(std::span<const Partition> draws, std::span<const double> f) {
  constexpr int64_t kStarts = 4;
  const int64_t count = std::ssize(draws);
  const int64_t rows = std::ssize(draws[0].labels);
  std::vector<int32_t> cells(rows * count);
  int64_t total = 0;
  for (int64_t s = 0; s < count; total += draws[s++].clusters) {
    for (int64_t row = 0; row < rows; ++row)
      cells[row * count + s] = static_cast<int32_t>(total + draws[s].labels[row]);
  }
  const int64_t capacity = std::ranges::max_element(draws, {}, &Partition::clusters)->clusters + 1;

  Partition best;
  double least = kInfinity;
  for (int64_t start = 0; start < std::min(kStarts, count); ++start) {
    Candidate candidate(cells, total, f, draws[start * count / std::min(kStarts, count)], capacity);
    while (candidate.move_rows() || candidate.merge_clusters()) {
    }
    if (const double loss = candidate.loss(); loss < least) {
      least = loss;
      best = candidate.partition();
    }
  }
  return best;
}

// The Hungarian method: each row in turn is matched along a shortest augmenting path, under potentials that keep all
// reduced costs from being negative.
std::vector<int64_t> least_cost_assignment(const double* costs, int64_t size) {
  std::vector<int64_t> column_of(size, -1);
  std::vector<int64_t> row_of(size, -1);
  std::vector<int64_t> reached_from(size);
  std::vector<double> potential(size);  // of each column; a matched row's is its own cost less its column's potential
  for (int64_t start = 0; start < size; ++start) {
    std::vector<double> distance(size, kInfinity);
    std::vector<bool> settled(size);
    int64_t nearest = -1;
    for (int64_t row = start; row >= 0; row = row_of[nearest]) {
      const double offset = row == start ? 0 : distance[nearest] - (costs[row * size + nearest] - potential[nearest]);
      nearest = -1;
      for (int64_t column = 0; column < size; ++column) {
        if (settled[column]) continue;
        if (const double length = offset + costs[row * size + column] - potential[column]; length < distance[column]) {
          distance[column] = length;
          reached_from[column] = row;
        }
        if (nearest < 0 || distance[column] < distance[nearest]) nearest = column;
      }
      settled[nearest] = true;
    }
    for (int64_t column = 0; column < size; ++column) {
      if (settled[column]) potential[column] += distance[column] - distance[nearest];
    }
    for (int64_t column = nearest; column >= 0;) {
      row_of[column] = reached_from[column];
      std::swap(column, column_of[row_of[column]]);
    }
  }
  return column_of;
}

}  // namespace credence::partitions
