#include "diagnostics/chain_statistics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

namespace credence::diagnostics {
namespace {

constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();
// Well-mixed chains need only a few lags. Beyond this many, a Fourier transform of all is quicker.
constexpr int64_t kDirectLags = 128;

/// The sum of term(i), in lanes that the compiler may vectorise.
template <class Term>
double sum_of(int64_t count, const Term& term) {
  constexpr int64_t kLanes = 8;
  std::array<double, kLanes> sums{};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane) sums[lane] += term(i + lane);
  }
  double sum = std::accumulate(sums.begin(), sums.end(), 0.0);
  for (; i < count; ++i) sum += term(i);
  return sum;
}

double square(double x) { return x * x; }

}  // namespace

ChainStatistics::ChainStatistics(int64_t chains, int64_t draws, std::span<const double> scores, double rounding)
    : chains_(chains),
      draws_(draws),
      half_(draws / 2),
      split_size_(2 * chains * half_),
      scores_(scores),
      rounding_(rounding),
      values_(chains * draws),
      split_(split_size_ + 1) {}

void ChainStatistics::load(const double* first, int64_t stride) {
  const int64_t count = std::ssize(values_);
  double* x = values_.data();
  double least = *first;
  double most = *first;
  for (int64_t i = 0; i < count; ++i) {
    x[i] = first[i * stride];
    least = std::min(least, x[i]);
    most = std::max(most, x[i]);
  }
  const double mean = least == most ? least : 0;
  mean_ = mean + sum_of(count, [=](int64_t i) { return x[i] - mean; }) / static_cast<double>(count);
  squares_ = sum_of(count, [x, mean = mean_](int64_t i) { return square(x[i] - mean); });
  least_ = least;
  most_ = most;
  is_finite_ = std::isfinite(mean_) && std::isfinite(most - least);
  is_constant_ = is_finite_ && most - least <= rounding_ * std::abs(most);
  is_sorted_ = false;
}

double ChainStatistics::sd() const { return std::sqrt(squares_ / static_cast<double>(values_.size() - 1)); }

// A radix sort on the value rounded to 20 bits, after which only the few that round alike need comparing.
void ChainStatistics::sort() {
  if (is_sorted_) return;
  is_sorted_ = true;
  constexpr uint64_t kDigit = 10, kBuckets = 1U << kDigit, kIndexBits = 40;
  const size_t count = values_.size();
  keys_.resize(count);
  spare_keys_.resize(count);
  sorted_.resize(count);
  double scale = (kBuckets * kBuckets - 1) / (most_ - least_);
  if (!std::isfinite(scale)) scale = 0;
  std::array<uint32_t, kBuckets> low{}, high{};
  for (size_t i = 0; i < count; ++i) {
    const auto key = static_cast<uint64_t>(static_cast<int64_t>((values_[i] - least_) * scale));
    keys_[i] = key << kIndexBits | i;
    ++low[key % kBuckets];
    ++high[key >> kDigit];
  }
  std::exclusive_scan(low.begin(), low.end(), low.begin(), 0U);
  std::exclusive_scan(high.begin(), high.end(), high.begin(), 0U);
  for (const uint64_t key : keys_) spare_keys_[low[(key >> kIndexBits) % kBuckets]++] = key;
  for (const uint64_t key : spare_keys_) keys_[high[key >> (kIndexBits + kDigit)]++] = key;

  for (size_t i = 0; i < count; ++i) {
    const auto index = static_cast<int64_t>(keys_[i] % (uint64_t{1} << kIndexBits));
    sorted_[i] = {values_[index], index};
  }
  for (size_t begin = 0, end = 1; begin < count; begin = end++) {
    while (end < count && keys_[end] >> kIndexBits == keys_[begin] >> kIndexBits) ++end;
    if (end - begin > 1) std::ranges::sort(std::span(sorted_).subspan(begin, end - begin), {}, &Ranked::value);
  }
  if (draws_ % 2 == 0) return;
  for (Ranked& entry : sorted_) {
    const int64_t chain = entry.place / draws_;
    const int64_t draw = entry.place % draws_;
    entry.place = draw == half_ ? split_size_ : entry.place - chain - (draw > half_ ? 1 : 0);
  }
}

std::span<const ChainStatistics::Ranked> ChainStatistics::sorted_split() {
  sort();
  if (draws_ % 2 == 0) return sorted_;
  kept_ = sorted_;
  std::erase_if(kept_, [&](const Ranked& entry) { return entry.place == split_size_; });
  return kept_;
}

double ChainStatistics::quantile(double probability) {
  if (!is_finite_) return kNoValue;
  sort();
  const double position = probability * static_cast<double>(sorted_.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(sorted_[below].value, sorted_[std::min(below + 1, sorted_.size() - 1)].value,
                   position - static_cast<double>(below));
}

void ChainStatistics::fill_scores(std::span<const Ranked> sorted) {
  for (size_t begin = 0, end = 1; begin < sorted.size(); begin = end++) {
    while (end < sorted.size() && sorted[end].value == sorted[begin].value) ++end;
    const double score = scores_[begin + end - 1];
    for (size_t i = begin; i < end; ++i) split_[sorted[i].place] = score;
  }
}

template <class Function>
void ChainStatistics::fill(const Function& function) {
  for (int64_t row = 0; row < 2 * chains_; ++row) {
    const double* from = values_.data() + row / 2 * draws_ + row % 2 * (draws_ - half_);
    std::transform(from, from + half_, split_.data() + row * half_, function);
  }
}

ChainStatistics::Variances ChainStatistics::centre() {
  const auto length = static_cast<double>(half_);
  double within = 0, mean_of_means = 0, between = 0;
  for (int64_t row = 0; row < 2 * chains_; ++row) {
    double* x = split_.data() + row * half_;
    // Taken from the first draw, so that a chain that never moves has no variance at all.
    const double mean = x[0] + sum_of(half_, [x, first = x[0]](int64_t i) { return x[i] - first; }) / length;
    within += sum_of(half_, [=](int64_t i) { return square(x[i] -= mean); });
    const double step = mean - mean_of_means;
    mean_of_means += step / static_cast<double>(row + 1);
    between += step * (mean - mean_of_means);
  }
  const auto rows = static_cast<double>(2 * chains_);
  return {.within = within / rows / (length - 1), .pooled = within / rows / length + between / (rows - 1)};
}

double ChainStatistics::filled_rhat() {
  const auto [within, pooled] = centre();
  return std::sqrt(pooled / within);
}

// Geyer's initial monotone sequence: pairs of autocorrelations are summed for as long as they are positive.
double ChainStatistics::filled_ess() {
  const Variances variances = centre();
  const auto size = static_cast<double>(split_size_);
  if (variances.pooled == 0) return size;
  std::vector<double> all;
  const auto correlation = [&](int64_t lag) {
    double products = 0;
    if (lag < kDirectLags) {
      for (const double* x = split_.data(); x != split_.data() + split_size_; x += half_)
        products += sum_of(half_ - lag, [=](int64_t i) { return x[i] * x[i + lag]; });
    } else {
      if (all.empty()) all = all_lagged_products(split_.data(), 2 * chains_, half_);
      products = all[lag];
    }
    return 1 - (variances.within - products / size) / variances.pooled;
  };
  double even = 1;
  double pair = even + correlation(1);
  double bound = pair;
  double time = -1;
  for (int64_t lag = 2; lag < half_ - 2 && pair > 0; lag += 2) {
    bound = std::min(bound, pair);
    time += 2 * bound;
    even = correlation(lag);
    pair = even + correlation(lag + 1);
  }
  if (even > 0 || pair >= 0) time += even;
  return size / std::max(time, 1 / std::log10(size));
}

double ChainStatistics::rhat() {
  if (!is_usable() || is_constant_) return kNoValue;
  const std::span<const Ranked> sorted = sorted_split();
  fill_scores(sorted);
  const double location = filled_rhat();

  // Distances from the median fall and then rise, so the larger of the two ends is always the largest left.
  const double median = (sorted[split_size_ / 2 - 1].value + sorted[split_size_ / 2].value) / 2;
  folded_.resize(split_size_);
  for (int64_t left = 0, right = split_size_ - 1; left <= right;) {
    const auto take_left = static_cast<int64_t>(median - sorted[left].value > sorted[right].value - median);
    const Ranked& entry = sorted[right + take_left * (left - right)];
    folded_[right - left] = {std::abs(entry.value - median), entry.place};
    left += take_left;
    right -= 1 - take_left;
  }
  fill_scores(folded_);
  return std::fmax(location, filled_rhat());
}

double ChainStatistics::ess_bulk() {
  if (!is_usable()) return kNoValue;
  if (is_constant_) return static_cast<double>(split_size_);
  fill_scores(sorted_split());
  return filled_ess();
}

double ChainStatistics::ess_tail(double probability) {
  if (!is_usable()) return kNoValue;
  if (is_constant_) return static_cast<double>(split_size_);
  const auto ess_below = [&](double limit) {
    fill([limit](double x) { return x <= limit ? 1.0 : 0.0; });
    return filled_ess();
  };
  return std::min(ess_below(quantile(probability)), ess_below(quantile(1 - probability)));
}

double ChainStatistics::ess_mean() {
  if (!is_usable()) return kNoValue;
  if (is_constant_) return static_cast<double>(split_size_);
  fill([](double x) { return x; });
  return filled_ess();
}

double ChainStatistics::mcse_mean() { return sd() / std::sqrt(ess_mean()); }

// The delta method on the variance v of the standardised draws: var(sqrt v) = var(v) / 4 at v = 1.
double ChainStatistics::mcse_sd() {
  if (!is_usable()) return kNoValue;
  if (is_constant_) return 0;
  const int64_t count = std::ssize(values_);
  const double variance = squares_ / static_cast<double>(count);
  const auto standard_square = [mean = mean_, precision = 1 / variance](double x) {
    return square(x - mean) * precision;
  };
  const double spread = sum_of(count, [&](int64_t i) { return square(standard_square(values_[i]) - 1); });
  fill(standard_square);
  return std::sqrt(variance * spread / static_cast<double>(count) / filled_ess() / 4);
}

}  // namespace credence::diagnostics
