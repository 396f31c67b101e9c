#include "evidence/estimator.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/diagnostics/convergence.h>

// With effective counts n1 and n2, and u = log(q1 / q2) - log(Z1 / Z2) + log(n1 / n2), the optimal bridge solves
//   n1 mean(sigmoid(-u) at draws of q1) = n2 mean(sigmoid(u) at draws of q2).
namespace credence::bridging {
namespace {

/// One side of that equation.
struct Terms {
  Terms(const Tensor& logits, bool independent) : are_independent(independent) {
    const Tensor logs = at::log_sigmoid(logits);
    const auto top = logs.max().item<double>();
    relative = (logs - top).exp_();
    const auto mean = relative.mean().item<double>();
    log_mean = top + std::log(mean);
    mean_square = relative.div_(mean).square().mean().item<double>();
  }

  /// Of log_mean, with respect to a shift of the logits.
  [[nodiscard]] double slope() const { return 1 - std::exp(log_mean) * mean_square; }
  [[nodiscard]] double ess() const {
    const double effective = are_independent ? 0 : ess_mean(relative).item<double>();
    return effective > 0 ? effective : static_cast<double>(relative.numel());
  }

  bool are_independent;
  Tensor relative;  // to their mean
  double log_mean = 0;
  double mean_square = 0;
};

struct Solution {
  double log_ratio;
  Terms first;
  Terms second;
};

/// Meng and Wong's iteration is Newton's method with the slope taken as 1, and swings for long where the densities
/// overlap little. This uses the true slope, and halves the bracket when a step would leave it.
Solution solve(const LogRatios& first, const LogRatios& second, double log_odds, double guess) {
  constexpr int kMostIterations = 2000;  // enough to halve any bracket of doubles
  constexpr double kLongestStep = 1e3;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  double reach = kLongestStep;
  for (int iteration = 0; iteration < kMostIterations; ++iteration, reach *= 2) {
    Solution at{guess, Terms(guess - log_odds - first.values, first.are_independent),
                Terms(second.values - (guess - log_odds), second.are_independent)};
    const double excess = at.second.log_mean - at.first.log_mean - log_odds;  // falls as the guess rises
    (excess > 0 ? low : high) = guess;
    const double tolerance = 1e-10 + 1e-15 * std::abs(guess);
    if (std::abs(excess) < tolerance || high - low < tolerance) return at;
    const double slope = std::max(at.first.slope() + at.second.slope(), std::numeric_limits<double>::min());
    const double next = guess + std::clamp(excess / slope, -reach, reach);
    guess = next > low && next < high ? next : (low + high) / 2;
  }
  throw NumericalError("bridge sampling: the bridge equation has no solution for these densities");
}

}  // namespace

BridgeResult estimate(const LogRatios& first, const LogRatios& second) {
  constexpr double kLeastShared = 20;
  constexpr double kLeastEss = 100;
  const Tensor finite = first.values.masked_select(first.values.isfinite());
  if (finite.numel() == 0 || !second.values.isfinite().any().item<bool>()) {
    throw NumericalError("bridge sampling: one density is zero at every draw of the other, so nothing links them");
  }
  // The first solution shows how correlated the terms are, and so what each side's draws are worth.
  const auto count1 = static_cast<double>(first.values.numel());
  const auto count2 = static_cast<double>(second.values.numel());
  const Solution rough = solve(first, second, std::log(count1 / count2), finite.median().item<double>());
  const double worth1 = std::min(rough.first.ess(), count1);
  const double worth2 = std::min(rough.second.ess(), count2);
  const Solution best = solve(first, second, std::log(worth1 / worth2), rough.log_ratio);

  // By the delta method, the variance is the sum of the two means' squared relative errors.
  const double ess1 = best.first.ess();
  const double ess2 = best.second.ess();
  const double shared = worth2 * std::exp(best.second.log_mean);
  BridgeResult result;
  result.log_evidence = best.log_ratio;
  result.standard_error =
      std::sqrt(best.first.relative.var().item<double>() / ess1 + best.second.relative.var().item<double>() / ess2);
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
