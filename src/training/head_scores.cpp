#include "training/head_scores.h"

#include <ATen/ATen.h>
#include <credence/distributions/count_vectors.h>
#include <credence/math/functions.h>

#include <cmath>

#include "distributions/combining.h"
#include "distributions/optional_methods.h"

namespace credence {
namespace {

constexpr int64_t kConfidenceBins = 15;
constexpr int64_t kCoverageLevels = 19;
constexpr double kLevelStep = 1.0 / (kCoverageLevels + 1);

/// Such whole numbers have an order and a distance, so they are no classes.
bool is_bounded_count(const Distribution& p) {
  const std::string name = p.name();
  return name.find("Binomial") != std::string::npos || name.find("NormalCompound") != std::string::npos;
}

/// The weighted sum over rows of the mean over each row's elements, for [rows, ...] or, `by_bin`, [bins, rows, ...].
Tensor total_of(const Tensor& each, const Tensor& weights, bool by_bin = false) {
  const Tensor table = each.reshape({by_bin ? each.size(0) : 1, weights.size(0), -1});
  return (table.mean(2) * weights).sum(1);
}

Tensor ladder(int64_t first, int64_t count, const Tensor& like) {
  return math::unsqueeze_back(at::arange(first, first + count, like.options()), like.dim());
}

}  // namespace

HeadScores::HeadScores(const Distribution& example, const Tensor& targets) {
  constexpr double kMostClasses = 10000;
  const std::optional<Tensor> mean = dist::if_family_has(&Distribution::mean, example);
  has_mean_ = mean && !mean->isnan().all().item<bool>();  // as Cauchy's is
  has_cdf_ = dist::if_family_has(&Distribution::cdf, example, targets).has_value();
  const auto range = dist::support_if_given(example);
  is_integer_ = range && range->is_integer;

  if (!is_integer_ || !range->low.defined() || !range->high.defined() || range->low.min().item<double>() != 0) return;
  const auto highest = range->high.max().item<double>();
  if (range->name == dist::counts_summing_to(range->high).name) {
    if (highest == 1) classes_ = Classes::kOneHot;
  } else if (highest == 1 || (highest < kMostClasses && !is_bounded_count(example))) {
    classes_ = highest == 1 && has_mean_ ? Classes::kBinary : Classes::kLabels;
    class_count_ = static_cast<int64_t>(highest) + 1;
  }
}

std::pair<Tensor, Tensor> HeadScores::best_guess(const Distribution& p, const Tensor& targets) const {
  if (classes_ == Classes::kBinary) {
    const Tensor one = p.mean();
    return {at::maximum(one, 1 - one), (one > 0.5) == (targets > 0.5)};
  }
  if (classes_ == Classes::kOneHot) {
    const auto [confidence, guess] = p.mean().max(-1);
    return {confidence, guess == targets.argmax(-1)};
  }
  const auto [log_confidence, guess] = p.marginals().log_prob(ladder(0, class_count_, targets)).max(0);
  return {log_confidence.exp(), guess == targets};
}

Tensor HeadScores::coverage(const Distribution& p, const Tensor& targets) const {
  const Tensor half = ladder(1, kCoverageLevels, targets) * (kLevelStep / 2);
  const Tensor upper = p.cdf(targets) - 0.5;
  if (!is_integer_) return (upper.abs() <= half).to(targets.dtype());
  // A count covers a stretch of the cdf, and lies inside an interval by the share of that stretch which does.
  const Tensor lower = p.cdf(targets - 1) - 0.5;
  const Tensor inside = at::minimum(upper, half) - at::maximum(lower, -half);
  return at::where(upper > lower, (inside / (upper - lower)).clamp(0, 1), (upper.abs() <= half).to(targets.dtype()));
}

Tensor HeadScores::sums(const Distribution& p, const Tensor& targets, const Tensor& weights) const {
  std::vector<Tensor> parts = {at::zeros({0}, weights.options())};
  if (has_mean_ && classes_ != Classes::kLabels) parts.push_back(total_of((p.mean() - targets).square(), weights));
  if (classes_ != Classes::kNone) {
    const auto [confidence, is_right] = best_guess(p, targets);
    const Tensor hits = is_right.to(confidence.dtype());
    const Tensor bin = (confidence * kConfidenceBins).floor().clamp_max(kConfidenceBins - 1);
    parts.push_back(total_of(hits, weights));
    parts.push_back(total_of(at::where(bin == ladder(0, kConfidenceBins, bin), hits - confidence, 0), weights, true));
  } else if (has_cdf_) {
    parts.push_back(total_of(coverage(p, targets), weights, true));
  }
  return at::cat(parts);
}

void HeadScores::fill(std::span<const double>& means, Evaluation& evaluation) const {
  const auto take = [&](size_t count) { return std::exchange(means, means.subspan(count)).first(count); };
  if (has_mean_ && classes_ != Classes::kLabels) evaluation.rmse = std::sqrt(take(1).front());
  double gaps = 0;
  if (classes_ != Classes::kNone) {
    evaluation.accuracy = take(1).front();
    for (const double gap : take(kConfidenceBins)) gaps += std::abs(gap);
    evaluation.calibration_error = gaps;
  } else if (has_cdf_) {
    for (double level = 0; const double covered : take(kCoverageLevels))
      gaps += std::abs(covered - (level += kLevelStep));
    evaluation.calibration_error = gaps / kCoverageLevels;
  }
}

}  // namespace credence
