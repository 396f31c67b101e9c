#include "evidence/estimator.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/diagnostics/convergence.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "joint/many_points.h"
#include "simd/calls.h"

// With effective counts n1 and n2, and u = log(q1 / q2) - log(Z1 / Z2) + log(n1 / n2), the optimal bridge solves
//   n1 mean(sigmoid(-u) at draws of q1) = n2 mean(sigmoid(u) at draws of q2).
namespace credence::bridging {
namespace {

/// One side of that equation: the terms sigmoid(sign (log ratio - centre)), at one centre after another.
class Terms {
 public:
  Terms(const LogRatios& ratios, double sign)
      : ratios_(ratios.values.contiguous()),
        are_independent_(ratios.are_independent),
        sign_(sign),
        top_((sign > 0 ? ratios_.max() : ratios_.min()).item<double>()),
        terms_(at::empty_like(ratios_)) {}

  void move_to(double centre) {
    // Below this the sigmoid is the exponential, so terms that would all underflow can be scaled up.
    constexpr double kLeastTop = -40;
    const double lift = std::max(kLeastTop - (sign_ * (top_ - centre)), 0.0);
    const double origin = lift > 0 ? top_ : centre;
    const double offset = lift > 0 ? kLeastTop : 0;
    const std::span<double> terms = numbers_in(terms_);
    std::ranges::transform(numbers_in(ratios_), terms.begin(),
                           [=, sign = sign_](double ratio) { return (sign * (ratio - origin)) + offset; });
    simd::map_in_place(simd::Map::kSigmoid, terms.data(), std::ssize(terms));
    const double sum = std::reduce(terms.begin(), terms.end());
    const double squares = std::transform_reduce(terms.begin(), terms.end(), terms.begin(), 0.0);
    mean_ = sum / count();
    log_mean_ = std::log(mean_) - lift;
    slope_ = 1 - (std::exp(-lift) * squares / sum);
  }

  [[nodiscard]] double count() const { return static_cast<double>(terms_.numel()); }
  [[nodiscard]] double log_mean() const { return log_mean_; }
  /// Of log_mean, with respect to a shift of the logits.
  [[nodiscard]] double slope() const { return slope_; }
  [[nodiscard]] double relative_variance() const { return variance_of(terms_) / (mean_ * mean_); }
  [[nodiscard]] double ess() const {
    const double effective = are_independent_ ? 0 : ess_mean(terms_).item<double>();
    return effective > 0 ? effective : count();
  }

 private:
  Tensor ratios_;
  bool are_independent_;
  double sign_;
  double top_;  // the ratio with the largest term
  Tensor terms_;
  double mean_ = 0;
  double log_mean_ = 0;
  double slope_ = 0;
};

/// Gives log(Z1 / Z2), and leaves the terms there.
/// Meng and Wong's iteration is Newton's method with the slope taken as 1, and swings for long where the densities
/// overlap little. This uses the true slope, and halves the bracket when a step would leave it.
double solve(Terms& first, Terms& second, double log_odds, double guess, double precision) {
  constexpr int kMostIterations = 2000;  // enough to halve any bracket of doubles
  constexpr double kLongestStep = 1e3;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  double reach = kLongestStep;
  for (int iteration = 0; iteration < kMostIterations; ++iteration, reach *= 2) {
    first.move_to(guess - log_odds);
    second.move_to(guess - log_odds);
    const double excess = second.log_mean() - first.log_mean() - log_odds;  // falls as the guess rises
    (excess > 0 ? low : high) = guess;
    const double tolerance = precision + 1e-15 * std::abs(guess);
    if (std::abs(excess) < tolerance || high - low < tolerance) return guess;
    const double slope = std::max(first.slope() + second.slope(), std::numeric_limits<double>::min());
    const double next = guess + std::clamp(excess / slope, -reach, reach);
    guess = next > low && next < high ? next : (low + high) / 2;
  }
  throw NumericalError("bridge sampling: the bridge equation has no solution for these densities");
}

/// The median of some of the finite values, if there is one.
std::optional<double> typical_value(const Tensor& values) {
  const Tensor flat = values.contiguous();
  const std::span<const double> all = numbers_in(flat);
  std::vector<double> some;
  for (size_t i = 0; i < all.size(); i += std::isfinite(all[i]) ? 1 + (all.size() / 100) : 1) {
    if (std::isfinite(all[i])) some.push_back(all[i]);
  }
  if (some.empty()) return std::nullopt;
  std::ranges::nth_element(some, some.begin() + (std::ssize(some) / 2));
  return some[some.size() / 2];
}

}  // namespace

double variance_of(const Tensor& values) {
  const Tensor flat = values.contiguous();
  const std::span<const double> all = numbers_in(flat);
  const auto count = static_cast<double>(all.size());
  const double mean = std::reduce(all.begin(), all.end()) / count;
  const auto square = [mean](double value) { return (value - mean) * (value - mean); };
  return std::transform_reduce(all.begin(), all.end(), 0.0, std::plus(), square) / (count - 1);
}

BridgeResult estimate(const LogRatios& first, const LogRatios& second) {
  constexpr double kLeastShared = 20;
  constexpr double kLeastEss = 100;
  const std::optional<double> guess = typical_value(first.values);
  if (!guess || !typical_value(second.values)) {
    throw NumericalError("bridge sampling: one density is zero at every draw of the other, so nothing links them");
  }
  Terms terms1(first, -1);
  Terms terms2(second, 1);
  // A rough solution shows how correlated the terms are, and so what each side's draws are worth.
  const double rough = solve(terms1, terms2, std::log(terms1.count() / terms2.count()), *guess, 1e-3);
  const double worth1 = std::min(terms1.ess(), terms1.count());
  const double worth2 = std::min(terms2.ess(), terms2.count());
  BridgeResult result;
  result.log_evidence = solve(terms1, terms2, std::log(worth1 / worth2), rough, 1e-10);

  // By the delta method, the variance is the sum of the two means' squared relative errors.
  const double ess1 = terms1.ess();
  const double ess2 = terms2.ess();
  const double shared = worth2 * std::exp(terms2.log_mean());
  result.standard_error = std::sqrt(terms1.relative_variance() / ess1 + terms2.relative_variance() / ess2);
  result.overlap = std::min(shared * (1 / worth1 + 1 / worth2), 1.0);
  result.ess = ess1;
  if (shared < kLeastShared) {
    result.warnings.push_back(
        fmt::format("the draws that lie where the bridged densities overlap are worth about {:.2g} independent ones, "
                    "so the estimate "
                    "and its error may both be far off; use more draws, chains that mix, or a better warp",
                    shared));
  }
  const double least = std::min(ess1, second.are_independent ? ess1 : ess2);
  if (least < kLeastEss) {
    result.warnings.push_back(fmt::format(
        "the draws are worth {:.0f} independent ones, too few to judge the error; run longer chains", least));
  }
  return result;
}

}  // namespace credence::bridging
