#include "diagnostics/pareto_tail.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace credence::diagnostics {
namespace {

constexpr double kNoFit = std::numeric_limits<double>::infinity();
constexpr size_t kShortestTail = 5;

struct ParetoTail {
  double k;
  double scale;
};

double log_sum_exp(std::span<const double> terms) {
  LogSum sum;
  for (const double term : terms) sum.add(term);
  return sum.value();
}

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

/// Replaces the ascending log weights after the first, which is the cutoff. The last is 0.
double smooth_tail(std::span<double> ascending) {
  std::span<double> tail = ascending.subspan(1);
  if (tail.size() < kShortestTail) return kNoFit;
  const double cutoff = std::exp(ascending.front());
  if (cutoff > 1 - 1e-9) return 0;  // only rounding tells the largest weights apart

  std::vector<double> excess(tail.size());
  std::ranges::transform(tail, excess.begin(), [&](double value) { return std::exp(value) - cutoff; });
  if (excess[first_quartile(excess.size())] == 0) {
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
    tail[i] = std::min(std::log(cutoff + quantile), 0.0);
  }
  return k;
}

void subtract_from_all(std::span<double> values, double amount) {
  for (double& value : values) value -= amount;
}

}  // namespace

size_t tail_length(size_t draws, double relative_ess) {
  const auto count = static_cast<double>(draws);
  return static_cast<size_t>(count * relative_ess > 225 ? std::min(3 * std::sqrt(count / relative_ess), count - 1)
                                                        : count / 5);
}

double smooth_log_weights(std::span<double> log_weights, double relative_ess) {
  subtract_from_all(log_weights, std::ranges::max(log_weights));
  std::vector<size_t> order(log_weights.size());
  std::iota(order.begin(), order.end(), 0);
  const auto weight_of = [&](size_t i) { return log_weights[i]; };
  const std::span<size_t> largest = std::span(order).last(tail_length(order.size(), relative_ess) + 1);
  std::ranges::nth_element(order, order.end() - std::ssize(largest), {}, weight_of);
  std::ranges::sort(largest, {}, weight_of);
  std::vector<double> tail(largest.size());
  std::ranges::transform(largest, tail.begin(), weight_of);
  const double k = smooth_tail(tail);
  for (size_t i = 0; i < tail.size(); ++i) log_weights[largest[i]] = tail[i];
  subtract_from_all(log_weights, log_sum_exp(log_weights));
  return k;
}

void LogSum::add(double term) {
  if (term <= most_) {
    sum_ += std::exp(term - most_);
  } else {
    sum_ = sum_ * std::exp(most_ - term) + 1;
    most_ = term;
  }
}

double LogSum::value() const { return most_ + std::log(sum_); }

void LeftOut::add(double log_likelihood) {
  likelihoods_.add(log_likelihood);
  ++count_;
  const double log_weight = -log_likelihood;
  if (largest_.size() == kept_) {
    if (log_weight <= largest_.front()) return others_.add(log_weight);
    std::ranges::pop_heap(largest_, std::greater());
    others_.add(std::exchange(largest_.back(), log_weight));
  } else {
    largest_.push_back(log_weight);
  }
  std::ranges::push_heap(largest_, std::greater());
}

// The weight of a draw is 1 / likelihood, so their product is 1 but for what smoothing changes.
LeftOut::Estimate LeftOut::estimate() const {
  std::vector<double> raw = largest_;
  std::ranges::sort(raw);
  const double most = raw.back();
  subtract_from_all(raw, most);
  std::vector<double> smoothed = raw;
  const double k = smooth_tail(smoothed);
  LogSum weights = others_;
  LogSum products;
  if (count_ > kept_) products.add(std::log(static_cast<double>(count_ - kept_)));
  for (size_t i = 0; i < raw.size(); ++i) {
    weights.add(smoothed[i] + most);
    products.add(smoothed[i] - raw[i]);
  }
  return {.left_out = products.value() - weights.value(),
          .left_in = likelihoods_.value() - std::log(static_cast<double>(count_)),
          .k = k};
}

}  // namespace credence::diagnostics
