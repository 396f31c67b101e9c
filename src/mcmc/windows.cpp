#include "mcmc/windows.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace credence::mcmc {

Windows::Windows(std::optional<int64_t> warmup, int64_t least, int64_t first)
    : can_grow_(!warmup),
      last_stretch_(warmup.value_or(least) / 4),
      windows_end_(warmup.value_or(least) - last_stretch_),
      next_length_(first) {
  if (windows_end_ >= 3 * first) return;
  last_stretch_ += windows_end_;
  windows_end_ = 0;
}

void Windows::open(int64_t length) {
  if (const int64_t held = draws(); held > 0) {
    const int64_t dropped = drifts() ? held : older_;
    for (std::vector<double>* rows : {&cloud_.positions, &cloud_.gradients, &log_densities_})
      rows->erase(rows->begin(), rows->begin() + dropped * (std::ssize(*rows) / held));
    cloud_.count = older_ = held - dropped;
  }
  begin_ = steps_;
  next_length_ = length + length / 2;
  // The last window takes in what would be too little for another.
  end_ = begin_ + length + next_length_ > windows_end_ ? windows_end_ : begin_ + length;
}

bool Windows::add(const State& state) {
  constexpr int64_t kMostDraws = 1000;
  if (are_over()) {
    ++steps_;
    return false;
  }
  if (steps_ == end_) open(next_length_);
  ++steps_;
  if ((end_ - steps_) % (1 + (end_ - begin_ - 1) / kMostDraws) == 0) {
    cloud_.positions.insert(cloud_.positions.end(), state.position.begin(), state.position.end());
    cloud_.gradients.insert(cloud_.gradients.end(), state.gradient.begin(), state.gradient.end());
    log_densities_.push_back(state.log_density);
    ++cloud_.count;
  }
  if (steps_ < end_) return false;
  ++count_;
  return true;
}

void Windows::extend() {
  constexpr int64_t kMostGrowth = 16;  // in last stretches: room for about three more windows
  next_length_ = 2 * (end_ - begin_);
  if (!can_grow_ || steps_ > kMostGrowth * last_stretch_) return;
  windows_end_ += next_length_;
}

bool Windows::drifts() const {
  const int64_t half = draws() / 2;
  const auto early = std::span(log_densities_).first(half);
  const auto late = std::span(log_densities_).last(half);
  const double change = std::reduce(late.begin(), late.end()) - std::reduce(early.begin(), early.end());
  return !(std::abs(change) / static_cast<double>(half) <= 1.5 * column_deviations(late, half).front());
}

std::vector<double> column_covariances(std::span<const double> a, std::span<const double> b, int64_t count) {
  const int64_t columns = std::ssize(a) / count;
  std::vector<double> a_sums(columns), b_sums(columns), products(columns);
  // Differences from the first row keep their precision, and are exactly zero in a constant column.
  for (int64_t row = 1; row < count; ++row) {
    for (int64_t i = 0; i < columns; ++i) {
      const double x = a[row * columns + i] - a[i];
      const double y = b[row * columns + i] - b[i];
      a_sums[i] += x;
      b_sums[i] += y;
      products[i] += x * y;
    }
  }
  const auto n = static_cast<double>(count);
  for (int64_t i = 0; i < columns; ++i) products[i] = (products[i] - a_sums[i] * b_sums[i] / n) / (n - 1);
  return products;
}

std::vector<double> column_deviations(std::span<const double> rows, int64_t count) {
  std::vector<double> deviations = column_covariances(rows, rows, count);
  for (double& deviation : deviations) deviation = std::sqrt(deviation);
  return deviations;
}

double largest_ratio(std::span<const double> scales, std::span<const double> others) {
  double largest = 1;
  for (size_t i = 0; i < scales.size(); ++i)
    largest = std::max({largest, scales[i] / others[i], others[i] / scales[i]});
  return largest;
}

}  // namespace credence::mcmc
