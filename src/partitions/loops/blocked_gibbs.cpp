#include "partitions/loops/blocked_gibbs.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "simd/calls.h"
#include "simd/choice.h"

namespace credence::partitions {
namespace {

constexpr int64_t kTile = Conjugate::kTile;
/// A component this far below a row's best has odds that no uniform draw resolves.
constexpr double kNegligible = 45;

}  // namespace

FiniteMixture::FiniteMixture(const Conjugate& data, int64_t components, const Partition& start)
    : data_(&data),
      labels_(start.labels),
      sums_(cluster_sums(data, labels_, components)),
      log_weights_(components),
      components_(components),
      coefficients_(sums_.size()) {}

std::vector<int64_t> FiniteMixture::sizes() const {
  std::vector<int64_t> sizes(components_.size());
  for (int64_t k = 0; k < std::ssize(sizes); ++k) sizes[k] = static_cast<int64_t>(sums_[k * data_->features()]);
  return sizes;
}

void FiniteMixture::draw_parameters(double concentration, ScalarRandom& random) {
  const int64_t features = data_->features();
  for (int64_t k = 0; k < std::ssize(components_); ++k) log_weights_[k] = concentration + sums_[k * features];
  draw_log_dirichlet(log_weights_, random);
  std::vector<double> drawn(coefficients_.size());
  for (int32_t k = 0; k < std::ssize(components_); ++k) {
    const double peak = data_->draw_coefficients(&sums_[k * features], random, &drawn[k * features]);
    drawn[k * features] += log_weights_[k];
    components_[k] = {.label = k, .occupied = sums_[k * features] > 0, .peak = peak + log_weights_[k]};
  }
  std::ranges::sort(components_, std::greater(),
                    [](const Component& component) { return std::pair(component.occupied, component.peak); });
  for (int64_t k = 0; k < std::ssize(components_); ++k)
    std::copy_n(&drawn[components_[k].label * features], features, &coefficients_[k * features]);
}

void FiniteMixture::score(Tile& tile, int64_t first, int64_t end, double* best) const {
  static const simd::Kernel kProduct = simd::matmul_kernel(simd::Type::kDouble);
  static const simd::Kernel kMax = simd::fold_kernel(simd::Type::kDouble, simd::Fold::kMax, 1, 0, false);
  if (first == end) return;
  const int64_t features = data_->features();
  const double* scores = &tile.scores[first * kTile];
  simd::run_kernel(kProduct,
                   {.rows = end - first,
                    .depth = features,
                    .cols = tile.count,
                    .strides = {{{kTile, 0, 1}, {features, 1, 0}, {0, kTile, 1}}}},
                   false, scores, &coefficients_[first * features], tile.features.data());
  simd::run_kernel(kMax, {.depth = end - first, .cols = tile.count, .strides = {{{0, 0, 1}, {0, kTile, 1}}}}, first > 0,
                   best, scores);
}

void FiniteMixture::draw_labels(Tile& tile, ScalarRandom& random) {
  static const simd::Kernel kLeast = simd::fold_kernel(simd::Type::kDouble, simd::Fold::kMin, 1, 0, true);
  const int64_t count = tile.count;
  std::array<double, kTile> best;
  const int64_t occupied = std::ranges::count(components_, true, &Component::occupied);
  score(tile, 0, occupied, best.data());
  // Under a small concentration, nearly all empty components are out of every row's reach.
  double floor = 0;
  simd::run_kernel(kLeast, {.cols = count}, false, &floor, best.data());
  floor -= kNegligible;
  int64_t live = occupied;
  while (live < std::ssize(components_) && components_[live].peak > floor) ++live;
  score(tile, occupied, live, best.data());

  std::array<double, kTile> chosen;
  simd::fill_uniform(simd::Type::kDouble, chosen.data(), count, random.bits());
  simd::choose_rows(tile.scores.data(), live, kTile, count, best.data(), chosen.data());
  for (int64_t t = 0; t < count; ++t) {
    const int32_t label = components_[static_cast<int64_t>(chosen[t])].label;
    if (label != labels_[tile.begin + t]) move_row(tile, t, label);
  }
}

void FiniteMixture::move_row(const Tile& tile, int64_t column, int32_t to) {
  const int64_t features = data_->features();
  double* source = &sums_[labels_[tile.begin + column] * features];
  double* target = &sums_[to * features];
  for (int64_t f = 0; f < features; ++f) {
    const double feature = tile.features[f * kTile + column];
    source[f] -= feature;
    target[f] += feature;
  }
  if (source[0] == 0) std::fill_n(source, features, 0);  // leaves no rounding behind
  labels_[tile.begin + column] = to;
}

}  // namespace credence::partitions
