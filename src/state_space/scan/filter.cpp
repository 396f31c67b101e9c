#include "state_space/scan/filter.h"

#include <cmath>
#include <utility>

namespace credence::state_space::scan {
namespace {

constexpr double kRoundingError = 1e-14;  // of a variance, as a share of what it was subtracted from

/// How many steps the record holds at once.
int64_t segment_for(Filter::Keep keep, int64_t steps, int64_t belief_size) {
  constexpr int64_t kCachedDoubles = 1 << 20;
  if (keep == Filter::Keep::kNothing || steps == 0) return 1;
  if (keep == Filter::Keep::kUpdates) return steps;
  const int64_t most = std::max(kCachedDoubles / belief_size, static_cast<int64_t>(std::sqrt(steps)));
  // Equal segments leave the most in the last one, which need not be found again.
  return hwy::DivCeil(steps, hwy::DivCeil(steps, most));
}

}  // namespace

Filter::Filter(const Task& task, Keep keep, double vague_ratio)
    : steps_(task.problem.steps),
      states_(task.problem.states),
      count_(task.problem.observations),
      series_(task.size()),
      keep_(keep),
      sensors_(task),
      start_(task, sensors_.size(), vague_ratio),
      belief_(start_.belief.clone()),
      collapse_(start_.directions > 0 ? steps_ + 1 : 0),
      settling_(task),
      is_steady_(steps_),
      transition_(task.array(kTransition), states_, states_),
      state_noise_(task.array(kTransitionCovariance)),
      state_noise_now_(states_, states_),
      y_(task.arrays(kSeries)),
      y_offsets_(task.arrays(kObservationOffset)),
      state_offsets_(task.arrays(kTransitionOffset)),
      state_offsets_now_(states_, width(0)),
      spare_lanes_(sensors_.size(), width(0)),
      cross_(zeros(sensors_.size())),
      rows_(padded(sensors_.size())),
      segment_(segment_for(keep, steps_, rows_ * (rows_ + width(0)))),
      sources_(segment_),
      kinds_(segment_ * count_),
      variances_(segment_ * count_),
      gains_(segment_ * count_, rows_, Matrix::Fill::kNothing),
      errors_(segment_ * count_, width(0), Matrix::Fill::kNothing) {
  if (keep != Keep::kBeliefs) return;
  covariances_ = Matrix(segment_ * rows_, rows_, Matrix::Fill::kNothing);
  lanes_ = Matrix(segment_ * rows_, width(0), Matrix::Fill::kNothing);
}

void Filter::observe(int64_t t) {
  if (t == first_ + segment_) first_ = t;
  const bool is_kept = keep_ == Keep::kBeliefs && (is_recalling_ || first_ + segment_ >= steps_);
  if (keep_ == Keep::kBeliefs && !is_kept && t == first_) checkpoints_.push_back(belief_.clone());
  if (!is_recalling_) {
    settling_.begin(t <= collapse_ || has_other_gaps(t), belief_.covariance);
    is_steady_[t] = settling_.is_steady();
  }
  const bool computes = !is_copied(t);
  if (computes) source_ = t == first_ ? 0 : source_ + 1;
  sources_[t - first_] = source_;
  sensors_.move_to(t);
  if (sensors_.are_coupled()) {
    sensors_.clear_noises(belief_.covariance, belief_.lanes);
    sensors_.place_noises(belief_.covariance);
  }
  for (int64_t i = 0; i < count_; ++i) {
    if (computes) condition_covariance(t, i);
    condition_lanes(t, i);
  }
  if (!is_kept) return;
  if (computes) copy(filtered_covariance(t), belief_.covariance, rows_, rows_);
  copy(filtered_lanes(t), belief_.lanes, rows_, width(t));
}

bool Filter::has_other_gaps(int64_t t) const {
  for (int64_t i = 0; i < count_; ++i) {
    if (std::isfinite(y_.front()(t, i)) != std::isfinite(y_.front()(t - 1, i))) return true;
  }
  return false;
}

void Filter::condition_covariance(int64_t t, int64_t i) {
  const int64_t slot = (source_ * count_) + i;
  kinds_[slot] = Update::Kind::kMissing;
  if (!std::isfinite(y_.front()(t, i))) return;
  const int64_t live = sensors_.live(i);
  const double* loading = sensors_.loading(i);
  const Rows covariance = belief_.covariance;
  double* cross = cross_.data();
  kernels_.combine(cross, loading, covariance, live, padded(live));
  if (sensors_.are_coupled()) std::fill(cross + live, cross + padded(live), 0.0);
  const double variance = dot(loading, cross, live) + sensors_.added_variance(i);
  if (sensors_.added_variance(i) == 0) {
    double terms = 0;
    for (int64_t j = 0; j < live; ++j) terms += loading[j] * loading[j] * covariance[j][j];
    kinds_[slot] = Update::Kind::kCertain;
    if (std::abs(variance) <= kRoundingError * std::abs(terms)) return;
  }
  kinds_[slot] = Update::Kind::kNoisy;
  variances_[slot] = variance;
  double* gain = gains_[slot];
  const double precision = 1 / variance;
  for (int64_t j = 0; j < padded(live); ++j) gain[j] = cross[j] * precision;
  kernels_.add_outer(covariance, -1, gain, cross, live, padded(live));
  constexpr double kHeavyCancellation = 1e4;
  if (variance > kHeavyCancellation * sensors_.noise()[i][i]) repair(i, gain, variance);
}

void Filter::condition_lanes(int64_t t, int64_t i) {
  const Update found = update(t, i);
  const int64_t lanes = width(t);
  double* errors = errors_at(t, i);
  if (found.kind == Update::Kind::kMissing) {
    std::fill_n(errors, lanes, 0.0);
    for (int64_t s = 0; s < series_; ++s) errors[s] = std::isinf(y_[s](t, i)) ? 1 : 0;
    return;
  }
  kernels_.combine(errors, sensors_.loading(i), belief_.lanes, sensors_.live(i), lanes);
  for (int64_t s = 0; s < series_; ++s) errors[s] = y_[s](t, i) - y_offsets_[s](t, i) - errors[s];
  for (int64_t lane = series_; lane < lanes; ++lane) errors[lane] = -errors[lane];
  if (found.kind == Update::Kind::kCertain) return mark_impossible(t, i, errors);
  kernels_.add_outer(belief_.lanes, 1, found.gain, errors, sensors_.live(i), lanes);
}

void Filter::mark_impossible(int64_t t, int64_t i, double* errors) const {
  constexpr double kSame = 1e-6;  // allows for data in float32
  for (int64_t s = 0; s < series_; ++s) {
    double terms = std::abs(y_[s](t, i)) + std::abs(y_offsets_[s](t, i));
    for (int64_t j = 0; j < sensors_.live(i); ++j) terms += std::abs(sensors_.loading(i)[j] * belief_.lanes[j][s]);
    errors[s] = std::abs(errors[s]) <= kSame * terms ? 0 : 1;
  }
}

void Filter::repair(int64_t i, const double* gain, double variance) {
  const int64_t live = sensors_.live(i);
  const Rows covariance = belief_.covariance;
  if (sensors_.noise()[i][i] == 0) {
    // What an exact observation determines must have no variance at all, or a later one would seem to tell more.
    for (int64_t j = 0; j < live; ++j) {
      if (gain[j] != 0 && covariance[j][j] <= kRoundingError * gain[j] * gain[j] * variance)
        cross_out(covariance, j, live);
    }
    return;
  }
  // Joseph's form, as a correction: covariance times loading should now be added_variance times gain.
  double* excess = cross_.data();
  kernels_.combine(excess, sensors_.loading(i), covariance, live, padded(live));
  for (int64_t j = 0; j < padded(live); ++j)
    excess[j] = j < live ? excess[j] - (sensors_.added_variance(i) * gain[j]) : 0;
  const double half = 0.5 * dot(sensors_.loading(i), excess, live);
  for (int64_t j = 0; j < live; ++j) excess[j] -= half * gain[j];
  kernels_.add_symmetric(covariance, -1, gain, excess, live, padded(live));
}

void Filter::advance(int64_t t) {
  transition_.move_to(t);
  if (t == 0 || state_noise_.step != 0) read_symmetric(state_noise_now_, state_noise_, t, states_);
  if (t == 0 || state_offsets_.front().step != 0) {
    for (int64_t s = 0; s < series_; ++s) {
      for (int64_t j = 0; j < states_; ++j) state_offsets_now_[j][s] = state_offsets_[s](t, j);
    }
  }
  if (!is_copied(t)) transition_.sandwich(belief_.covariance, belief_.covariance, state_noise_now_);
  transition_.apply(spare_lanes_, belief_.lanes, width(t), state_offsets_now_);
  std::swap(spare_lanes_, belief_.lanes);
  if (collapses_after(t)) collapse();
  if (!is_recalling_ && settling_.is_watching()) {
    settling_.end(belief_.covariance, [&](const Matrix& lanes) { return propagate(t, lanes); });
  }
  constexpr int64_t kFlushEvery = 32;
  if (!has_directions(t + 1) || (t + 1) % kFlushEvery != 0) return;
  // Directions fade away, and subnormal numbers are slow.
  for (int64_t i = 0; i < states_; ++i) {
    double* row = belief_.lanes[i] + series_;
    std::replace_if(row, row + start_.directions, [](double x) { return std::abs(x) < 1e-150; }, 0.0);
  }
}

Matrix Filter::propagate(int64_t t, const Matrix& lanes) const {
  const Matrix filtered(sensors_.size(), lanes.stride());
  copy(filtered, lanes, states_, lanes.stride());
  std::vector<double> seen(lanes.stride());
  for (int64_t i = 0; i < count_; ++i) {
    if (update(t, i).kind != Update::Kind::kNoisy) continue;
    kernels_.combine(seen.data(), sensors_.loading(i), filtered, sensors_.live(i), lanes.stride());
    kernels_.add_outer(filtered, -1, update(t, i).gain, seen.data(), sensors_.live(i), lanes.stride());
  }
  Matrix predicted(states_, lanes.stride());
  transition_.apply(predicted, filtered, lanes.stride());
  return predicted;
}

void Filter::try_to_collapse(int64_t t, const Estimate& estimate) {
  Matrix lanes = belief_.lanes.clone();
  estimate.apply(lanes, states_);
  const auto variance_of = [&](const double* row) { return dot(row + series_, row + series_, start_.directions); };
  // Later data cannot shrink a coefficient's variance below what was kept of it, which bounds what the smoother loses.
  constexpr double kMostShrinkage = 1e5;
  double shrinkage = 0;
  for (int64_t j = 0; j < start_.directions; ++j)
    shrinkage += variance_of(estimate.change[j]) / start_.kept_variances[j];
  const double most_growth = shrinkage <= kMostShrinkage ? 16 : 1e-12;
  for (int64_t i = 0; i < states_; ++i) {
    if (!(variance_of(lanes[i]) <= most_growth * belief_.covariance[i][i])) return;
  }
  collapsed_ = lanes.clone();
  belief_.lanes = std::move(lanes);
  collapse_ = t;
  collapse();
}

void Filter::collapse() {
  const Matrix transposed(belief_.lanes.stride(), states_);
  for (int64_t i = 0; i < states_; ++i) {
    for (int64_t j = 0; j < start_.directions; ++j)
      transposed[j][i] = std::exchange(belief_.lanes[i][series_ + j], 0.0);
  }
  multiply(Product::kAdd, belief_.covariance, Factor(transposed).transposed(), transposed, states_, start_.directions,
           padded(states_));
}

void Filter::rebase(const Estimate& estimate) {
  if (has_directions(steps_)) estimate.apply(belief_.lanes, states_);
  for (int64_t index = 0; index < std::ssize(checkpoints_) && has_directions(index * segment_); ++index) {
    estimate.apply(checkpoints_[index].lanes, states_);
  }
  const int64_t held = wide_steps(steps_);
  estimate.apply(errors_, held * count_);
  if (keep_ == Keep::kBeliefs) estimate.apply(lanes_, held * rows_);
}

void Filter::recall(int64_t t) {
  if (t >= first_) return;
  is_recalling_ = true;
  first_ -= segment_;
  belief_ = std::move(checkpoints_.back());
  checkpoints_.pop_back();
  for (int64_t step = first_; step <= t; ++step) {
    observe(step);
    advance(step);
  }
}

}  // namespace credence::state_space::scan
