#include "state_space/scan/objective.h"

#include <numeric>

namespace credence::state_space::scan {

Objective::Objective(const Task& task, const Filter& filter, const Estimate& estimate, std::vector<Snapshot> snapshots)
    : task_(task),
      filter_(filter),
      series_(task.size()),
      known_(estimate.known),
      snapshots_(std::move(snapshots)),
      term_weights_(task.arrays(kTermsWeight)),
      total_weights_(series_),
      diagonal_(filter.width(0)),
      coupling_(known_, filter.width(0)),
      scratch_(filter.width(0)) {
  const bool is_total =
      std::ranges::none_of(std::array{kTotalWeight, kTermsWeight, kNextMeanWeight, kNextCovarianceWeight},
                           [&](Slot slot) { return task.problem.has(slot); });
  for (int64_t s = 0; s < series_; ++s) {
    const Array weight = task.array(kTotalWeight, s);
    total_weights_[s] = weight ? weight(0) : static_cast<double>(is_total);
  }
}

void Objective::seed(const Belief& gradient) {
  const int64_t states = task_.problem.states;
  int64_t lane = 0;
  for (const Array& weight : task_.arrays(kNextMeanWeight)) {
    for (int64_t i = 0; i < states; ++i) gradient.lanes[i][lane] = weight(0, i);
    ++lane;
  }
  for (const Array& weight : task_.leading_arrays(kNextCovarianceWeight)) {
    const Matrix symmetric(states, states);
    read_symmetric(symmetric, weight, 0, states);
    kernels_.add(gradient.covariance, symmetric, states, padded(states));
  }
  const bool is_weighted = task_.problem.has(kNextMeanWeight) || task_.problem.has(kNextCovarianceWeight);
  if (is_weighted && filter_.has_directions(task_.problem.steps))
    expand(gradient, filter_.belief().lanes.from(0, series_));
}

// The belief has the mean X + A u and the covariance P + A Cov(u) A', where u is now standard normal.
void Objective::expand(const Belief& gradient, Rows directions) {
  const int64_t states = task_.problem.states;
  for (int twice = 0; twice < 2; ++twice) {
    multiply(Product::kAdd, gradient.lanes.from(0, series_), gradient.covariance, directions, states, states, known_);
  }
  multiply(Product::kAdd, coupling_, Factor(directions).transposed(), gradient.lanes, known_, states,
           coupling_.stride());
  is_coupled_ = true;
}

void Objective::move_to(int64_t t) {
  const bool is_last = t + 1 == task_.problem.steps;
  if (is_last || !term_weights_.empty()) {
    std::ranges::copy(total_weights_, diagonal_.begin());
    for (int64_t s = 0; s < std::ssize(term_weights_); ++s) diagonal_[s] += term_weights_[s](t);
    weight_sum_ = std::accumulate(diagonal_.begin(), diagonal_.begin() + series_, 0.0);
  }
  // From this step on, the estimate is the final one.
  if (is_last || !filter_.has_directions(t + 1)) std::fill_n(diagonal_.begin() + series_, known_, weight_sum_);
  if (snapshots_.empty() || snapshots_.back().step != t) return;
  add(snapshots_.back());
  snapshots_.pop_back();
}

void Objective::add(const Snapshot& snapshot) {
  // The likelihood up to this step has a weight of its own: that of the step's term, less the next one's.
  const Matrix weighted(known_, coupling_.stride());
  const Matrix transposed(coupling_.stride(), known_);
  double sum = 0;
  for (int64_t lane = 0; lane < series_ + snapshot.known; ++lane) {
    const double weight =
        lane < series_ ? term_weights_[lane](snapshot.step) - term_weights_[lane](snapshot.step + 1) : sum;
    if (lane < series_) sum += weight;
    for (int64_t j = 0; j < known_; ++j) {
      transposed[lane][j] = snapshot.solution[j][lane];
      weighted[j][lane] = weight * snapshot.solution[j][lane];
      if (lane < series_) coupling_[j][lane] += weighted[j][lane];
    }
  }
  multiply(Product::kAdd, coupling_.from(0, series_), weighted, transposed, known_, series_ + snapshot.known, known_);
  is_coupled_ = true;
}

double Objective::differentiate(int64_t t, const Filter::Update& update, double* errors) {
  const int64_t width = filter_.width(t);
  const double factor = -1 / update.variance;
  for (int64_t lane = 0; lane < width; ++lane) errors[lane] = factor * diagonal_[lane] * update.errors[lane];
  if (is_coupled_ && filter_.has_directions(t)) {
    kernels_.combine(scratch_.data(), update.errors + series_, coupling_, known_, padded(series_));
    for (int64_t s = 0; s < series_; ++s) errors[s] += factor * scratch_[s];
    kernels_.dots(scratch_.data(), coupling_, update.errors, known_, width);
    for (int64_t j = 0; j < known_; ++j) errors[series_ + j] += factor * scratch_[j];
  }
  double squares = 0;
  kernels_.dots(&squares, {errors, 0}, update.errors, 1, width);
  return 0.5 * factor * (weight_sum_ + squares);
}

}  // namespace credence::state_space::scan
