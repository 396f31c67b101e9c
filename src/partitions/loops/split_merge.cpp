#include <algorithm>
#include <array>
#include <cmath>

#include "partitions/loops/partition.h"

// Bouchard-Côté, Doucet and Roth's move. The rows of the two anchors' clusters are allocated again in random order by
// conditional sequential Monte Carlo, with the fully adapted proposal. A particle has either merged the anchors, and
// takes every row into one cluster, or split them, and takes each row to the side of one of them.
namespace credence::partitions {
namespace {

/// The particles that have made the same choices so far. They share their states and their weight, so the cost follows
/// the number of distinct particles, which soon falls to one where the answer is clear.
struct Path {
  std::vector<double> states;  // one if merged, else two
  bool merged = false;
  bool is_reference = false;  // holds, beside the free particles, the one that retraces the present partition
  int64_t free = 0;
  double log_weight = 0;  // of each particle
  int64_t last = -1;      // its latest choice

  [[nodiscard]] int64_t particles() const { return free + (is_reference ? 1 : 0); }
};

/// A node of the tree of all paths' choices.
struct Choice {
  int64_t previous;
  int side;
};

class ConditionalSmc {
 public:
  /// `rows` starts with the two anchors. `clusters` counts the partition's clusters with theirs as one.
  ConditionalSmc(const Conjugate& data, const PartitionPrior& prior, std::span<const int32_t> rows, int64_t clusters,
                 bool is_merged, int64_t particles, ScalarRandom& random)
      : data_(data), prior_(prior), random_(random), particles_(particles) {
    const std::vector<double>& empty = data.empty_state();
    Path merge{.states = empty, .merged = true, .is_reference = is_merged};
    Path split{.states = empty, .is_reference = !is_merged};
    split.states.insert(split.states.end(), empty.begin(), empty.end());
    data.update(state(merge, 0), rows[0], 1);
    const double log_odds = std::log(prior.open_weight(clusters)) + data.log_predictive(empty.data(), rows[1]) -
                            score(state(merge, 0), rows[1]);
    data.update(state(merge, 0), rows[1], 1);
    for (const int side : {0, 1}) data.update(state(split, side), rows[side], 1);

    // Both kinds start level, and the anchors' own odds come in by equal steps, so that neither dies out at once.
    if (rows.size() == 2) {
      split.log_weight = log_odds;
    } else {
      annealing_step_ = log_odds / static_cast<double>(rows.size() - 2);
    }
    split.free = count_successes(particles - 1, 0.5);
    merge.free = particles - 1 - split.free;
    paths_.push_back(std::move(merge));
    paths_.push_back(std::move(split));
    drop_dead_paths();
  }

  /// Whether the outcome is settled, as merged particles have no choices left.
  [[nodiscard]] bool all_merged() const { return paths_.size() == 1 && paths_[0].merged; }

  void allocate(int64_t row, int reference_side) {
    if (paths_.size() > 1) resample_if_uneven();
    for (size_t p = paths_.size(); p-- > 0;) {
      Path& path = paths_[p];
      if (path.merged) {
        path.log_weight += score(state(path, 0), row);
        data_.update(state(path, 0), row, 1);
      } else {
        branch(p, row, reference_side);
      }
    }
  }

  /// The side of each row after the anchors in a particle drawn by weight, or nothing if that particle merged.
  std::optional<std::vector<int>> draw_sides() {
    weigh();
    const Path& path = paths_[random_.categorical(weights_)];
    if (path.merged) return std::nullopt;
    std::vector<int> sides;
    for (int64_t at = path.last; at >= 0; at = choices_[at].previous) sides.push_back(choices_[at].side);
    std::ranges::reverse(sides);
    return sides;
  }

 private:
  /// Resampling waits until the effective sample size is under this share of the particles.
  static constexpr double kLeastEffectiveShare = 0.5;

  double* state(Path& path, int side) const { return &path.states[side * data_.state_size()]; }

  [[nodiscard]] double score(const double* cluster, int64_t row) const {
    return std::log(prior_.join_weight(cluster[0])) + data_.log_predictive(cluster, row);
  }

  int64_t count_successes(int64_t trials, double probability) {
    if (probability == 0) return 0;
    int64_t count = 0;
    for (int64_t i = 0; i < trials; ++i) count += random_.uniform() < probability ? 1 : 0;
    return count;
  }

  /// Sends each particle of a split path to a side, and forks the path if they differ.
  void branch(size_t index, int64_t row, int reference_side) {
    Path& path = paths_[index];
    const std::array logs{data_.log_predictive(state(path, 0), row), data_.log_predictive(state(path, 1), row)};
    const int nearer = logs[1] > logs[0] ? 1 : 0;
    const double gap = std::abs(logs[1] - logs[0]);
    // Past that gap, the odds are below the resolution of a uniform draw whatever the sizes.
    const double stray_weight = gap > 70 ? 0 : prior_.join_weight(*state(path, 1 - nearer)) * std::exp(-gap);
    const double total = prior_.join_weight(*state(path, nearer)) + stray_weight;
    path.log_weight += logs[nearer] + std::log(total) + annealing_step_;

    const int64_t free_strays = count_successes(path.free, stray_weight / total);
    const bool reference_strays = path.is_reference && reference_side != nearer;
    const int64_t strays = free_strays + (reference_strays ? 1 : 0);
    if (strays == 0 || strays == path.particles()) return take(path, row, strays == 0 ? nearer : 1 - nearer);
    Path fork = path;
    fork.free = free_strays;
    fork.is_reference = reference_strays;
    path.free -= free_strays;
    path.is_reference = path.is_reference && !reference_strays;
    take(path, row, nearer);
    take(fork, row, 1 - nearer);
    paths_.push_back(std::move(fork));
  }

  void take(Path& path, int64_t row, int side) {
    data_.update(state(path, side), row, 1);
    choices_.push_back({.previous = path.last, .side = side});
    path.last = std::ssize(choices_) - 1;
  }

  /// Sets the total weight of each path, and returns the effective sample size.
  double weigh() {
    const double largest = std::ranges::max_element(paths_, {}, &Path::log_weight)->log_weight;
    weights_.clear();
    double total = 0;
    double squares = 0;
    for (const Path& path : paths_) {
      const double weight = std::exp(std::max(path.log_weight - largest, -300.0));
      weights_.push_back(weight * static_cast<double>(path.particles()));
      total += weights_.back();
      squares += weight * weights_.back();
    }
    return total * total / squares;
  }

  void resample_if_uneven() {
    if (weigh() >= kLeastEffectiveShare * static_cast<double>(particles_)) return;
    for (Path& path : paths_) {
      path.free = 0;
      path.log_weight = 0;
    }
    for (int64_t i = 1; i < particles_; ++i) ++paths_[random_.categorical(weights_)].free;
    drop_dead_paths();
  }

  void drop_dead_paths() {
    std::erase_if(paths_, [](const Path& path) { return path.particles() == 0; });
  }

  const Conjugate& data_;
  const PartitionPrior& prior_;
  ScalarRandom& random_;
  int64_t particles_;
  double annealing_step_ = 0;
  std::vector<Path> paths_;
  std::vector<Choice> choices_;
  std::vector<double> weights_;
};

/// The other anchor: of 1 to 16 random rows, the one most like `first`, since only like rows are worth parting or
/// joining. The choice does not look at the partition, so it needs no correction.
int32_t draw_partner(const Conjugate& data, int32_t first, ScalarRandom& random) {
  const std::vector<double>& empty = data.empty_state();
  std::vector<double> alone = empty;
  data.update(alone.data(), first, 1);
  int32_t partner = -1;
  double most = 0;
  for (int64_t tries = std::min(int64_t{1} << random.below(5), data.rows() / 2); tries > 0; --tries) {
    const auto row = static_cast<int32_t>((first + 1 + random.below(data.rows() - 1)) % data.rows());
    const double likeness = data.log_predictive(alone.data(), row) - data.log_predictive(empty.data(), row);
    if (partner < 0 || likeness > most) {
      partner = row;
      most = likeness;
    }
  }
  return partner;
}

}  // namespace

bool split_or_merge(const Conjugate& data, const PartitionPrior& prior, int64_t particles, Partition& partition,
                    ScalarRandom& random) {
  if (data.rows() < 2) return false;
  std::vector<int32_t>& labels = partition.labels;
  const auto first = static_cast<int32_t>(random.below(data.rows()));
  const int32_t second = draw_partner(data, first, random);
  const bool was_merged = labels[first] == labels[second];
  const int64_t clusters = partition.clusters - (was_merged ? 0 : 1);
  if (prior.open_weight(clusters) == 0) return false;

  std::vector<int32_t> rows{first, second};
  for (int32_t row = 0; row < data.rows(); ++row) {
    if (row != first && row != second && (labels[row] == labels[first] || labels[row] == labels[second]))
      rows.push_back(row);
  }
  const std::span others = std::span(rows).subspan(2);
  shuffle(others, random);

  ConditionalSmc smc(data, prior, rows, clusters, was_merged, particles, random);
  for (const int32_t row : others) {
    if (smc.all_merged()) return false;
    smc.allocate(row, labels[row] == labels[first] ? 0 : 1);
  }
  const std::optional sides = smc.draw_sides();
  const std::array names{labels[first], static_cast<int32_t>(partition.clusters)};
  labels[second] = names[sides ? 1 : 0];
  for (size_t i = 0; i < others.size(); ++i) labels[others[i]] = names[sides ? (*sides)[i] : 0];
  partition = Partition::of(std::move(labels));
  return was_merged == sides.has_value();
}

}  // namespace credence::partitions
