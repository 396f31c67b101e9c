#pragma once

#include "partitions/loops/partition.h"

namespace credence::partitions {

/// A tile of rows' features, and room to score them under each component.
struct Tile {
  Tile(const Conjugate& data, int64_t components)
      : features(data.features() * Conjugate::kTile), scores(components * Conjugate::kTile) {}

  int64_t begin = 0, count = 0;
  std::vector<double> features, scores;
};

/// The state of a finite mixture's Gibbs sampler, which draws all parameters given the labels and then all labels given
/// the parameters. Some components may be empty.
class FiniteMixture {
 public:
  FiniteMixture(const Conjugate& data, int64_t components, const Partition& start);

  [[nodiscard]] Partition partition() const { return Partition::of(labels_); }
  /// Of every component.
  [[nodiscard]] std::vector<int64_t> sizes() const;
  /// The latest draw, in no particular order.
  [[nodiscard]] std::span<const double> log_weights() const { return log_weights_; }

  void draw_parameters(double concentration, ScalarRandom& random);
  void draw_labels(Tile& tile, ScalarRandom& random);

 private:
  struct Component {
    int32_t label;
    bool occupied;
    double peak;  // a bound on its log weight plus log density
  };

  /// Writes the log weight plus log density under components_[first] to components_[end - 1], and raises `best`.
  void score(Tile& tile, int64_t first, int64_t end, double* best) const;
  void move_row(const Tile& tile, int64_t column, int32_t to);

  const Conjugate* data_;
  std::vector<int32_t> labels_;
  std::vector<double> sums_, log_weights_;
  std::vector<Component> components_;  // the occupied first, then by falling peak
  std::vector<double> coefficients_;   // in that order
};

}  // namespace credence::partitions
