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
    for (std::vector<double>* rows : {&positions_, &gradients_, &log_densities_})
      rows->erase(rows->begin(), rows->begin() + dropped * (std::ssize(*rows) / held));
    older_ = held - dropped;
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
    positions_.insert(positions_.end(), state.position.begin(), state.position.end());
    gradients_.insert(gradients_.end(), state.gradient.begin(), state.gradient.end());
    log_densities_.push_back(state.log_density);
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

std::vector<double> column_deviations(std::span<const double> rows, int64_t count) {
  const int64_t columns = std::ssize(rows) / count;
  std::vector<double> sums(columns), deviations(columns);
  // Differences from the first row keep their precision, and are exactly zero in a constant column.
  for (int64_t row = 1; row < count; ++row) {
    for (int64_t i = 0; i < columns; ++i) {
      const double difference = rows[row * columns + i] - rows[i];
      sums[i] += difference;
      deviations[i] += difference * difference;
    }
  }
  const auto n = static_cast<double>(count);
  for (int64_t i = 0; i < columns; ++i) deviations[i] = std::sqrt((deviations[i] - sums[i] * sums[i] / n) / (n - 1));
  return deviations;
}

double largest_ratio(std::span<const double> scales, std::span<const double> others) {
  double largest = 1;
  for (size_t i = 0; i < scales.size(); ++i)
    largest = std::max({largest, scales[i] / others[i], others[i] / scales[i]});
  return largest;
}

}  // namespace credence::mcmc
