#include "diagnostics/pareto_tail.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

namespace credence::diagnostics {
namespace {

constexpr double kNoFit = std::numeric_limits<double>::infinity();
constexpr size_t kShortestTail = 5;

struct ParetoTail {
  double k;
  double scale;
};

size_t first_quartile(size_t count) { return (count + 2) / 4 - 1; }

/// The mean of log(1 - theta x). One logarithm serves a product of several terms, unless that overflows.
double mean_log_factor(std::span<const double> x, double theta) {
  double sum = 0;
  for (size_t begin = 0; begin < x.size(); begin += 8) {
    const std::span<const double> group = x.subspan(begin, std::min<size_t>(8, x.size() - begin));
    double product = 1;
    for (const double value : group) product *= 1 - theta * value;
    if (std::isfinite(product)) {
      sum += std::log(product);
    } else {
      for (const double value : group) sum += std::log1p(-theta * value);
    }
  }
  return sum / static_cast<double>(x.size());
}

/// Zhang and Stephens' (2009) estimate from ascending excesses: the mean of theta = -k / scale over a grid, weighted
/// by its profile likelihood. Then k is drawn towards 1/2, with the weight of 10 draws.
ParetoTail fit_tail(std::span<const double> x) {
  const auto count = static_cast<double>(x.size());
  const size_t points = 30 + static_cast<size_t>(std::sqrt(count));
  std::vector<double> thetas(points), profile(points);
  for (size_t j = 0; j < points; ++j) {
    const double offset = 1 - std::sqrt(static_cast<double>(points) / (static_cast<double>(j) + 0.5));
    thetas[j] = 1 / x.back() + offset / (3 * x[first_quartile(x.size())]);
    const double k = mean_log_factor(x, thetas[j]);
    profile[j] = k == 0 ? -kNoFit : count * (std::log(-thetas[j] / k) - k - 1);
  }
  const double total = log_sum_exp(profile);
  double theta = 0;
  for (size_t j = 0; j < points; ++j) theta += thetas[j] * std::exp(profile[j] - total);
  const double k = mean_log_factor(x, theta);
  return {.k = (count * k + 5) / (count + 10), .scale = -k / theta};
}

/// For log weights whose largest is 0.
double smooth_tail(std::span<double> log_weights, double relative_ess) {
  const auto count = static_cast<double>(log_weights.size());
  const auto length = static_cast<size_t>(
      count * relative_ess > 225 ? std::min(3 * std::sqrt(count / relative_ess), count - 1) : count / 5);
  if (length < kShortestTail) return kNoFit;
  std::vector<std::pair<double, size_t>> order(log_weights.size());
  for (size_t i = 0; i < order.size(); ++i) order[i] = {log_weights[i], i};
  std::span tail = std::span(order).last(length);
  std::ranges::nth_element(order, order.end() - static_cast<std::ptrdiff_t>(length) - 1);
  std::ranges::sort(tail);
  const double cutoff = std::exp(order[order.size() - length - 1].first);
  if (cutoff > 1 - 1e-9) return 0;  // only rounding tells the largest weights apart

  std::vector<double> excess(length);
  std::ranges::transform(tail, excess.begin(), [&](const auto& entry) { return std::exp(entry.first) - cutoff; });
  if (excess[first_quartile(length)] == 0) {
    // Ties with the cutoff, or weights that underflow, are no part of the tail.
    std::erase(excess, 0.0);
    if (excess.size() < kShortestTail) return kNoFit;
    tail = tail.last(excess.size());
  }
  const auto [k, scale] = fit_tail(excess);
  if (!std::isfinite(k) || !(scale > 0)) return kNoFit;
  for (size_t i = 0; i < tail.size(); ++i) {
    const double hazard = -std::log1p(-(static_cast<double>(i) + 0.5) / static_cast<double>(tail.size()));
    const double quantile = scale * (k == 0 ? hazard : std::expm1(k * hazard) / k);
    log_weights[tail[i].second] = std::min(std::log(cutoff + quantile), 0.0);
  }
  return k;
}

}  // namespace

double log_sum_exp(std::span<const double> x) {
  const double most = std::ranges::max(x);
  if (std::isinf(most)) return most;
  double sum = 0;
  for (const double value : x) sum += std::exp(value - most);
  return most + std::log(sum);
}

double smooth_log_weights(std::span<double> log_weights, double relative_ess) {
  const auto subtract = [&](double amount) {
    for (double& value : log_weights) value -= amount;
  };
  subtract(std::ranges::max(log_weights));
  const double k = smooth_tail(log_weights, relative_ess);
  subtract(log_sum_exp(log_weights));
  return k;
}

}  // namespace credence::diagnostics
