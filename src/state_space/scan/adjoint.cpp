#include "state_space/scan/objective.h"

namespace credence::state_space::scan {
namespace {

/// Gathers the gradient of a matrix: over all steps if it is constant, or else one step at a time.
class Sink {
 public:
  Sink(const Array& out, int64_t rows, int64_t cols, double scale = 1)
      : out_(out), rows_(rows), cols_(cols), scale_(scale), sum_(out ? rows : 0, cols) {}

  explicit operator bool() const { return static_cast<bool>(out_); }
  [[nodiscard]] Rows sum() const { return sum_; }

  void close(int64_t t) const {
    if (!out_ || (out_.step == 0 && t > 0)) return;
    for (int64_t i = 0; i < rows_; ++i) {
      for (int64_t j = 0; j < cols_; ++j) out_(t, i, j) += scale_ * sum_[i][j];
    }
    sum_.clear();
  }

 private:
  Array out_;
  int64_t rows_;
  int64_t cols_;
  double scale_;
  Matrix sum_;
};

bool needs_covariance(const Problem& problem) {
  return std::ranges::any_of(kCovarianceInputs,
                             [&](Slot slot) { return slot != kReadout && problem.has(gradient_of(slot)); });
}

class Adjoint {
 public:
  Adjoint(const Task& task, Filter& filter, const Estimate& estimate, std::vector<Snapshot> snapshots)
      : task_(task),
        filter_(filter),
        estimate_(estimate),
        states_(task.problem.states),
        count_(task.problem.observations),
        needs_covariance_(needs_covariance(task.problem)),
        reverse_(task, filter),
        objective_(task, filter, estimate, std::move(snapshots)),
        transition_by_lanes_(task.array(gradient_of(kTransition)), states_, states_),
        transition_by_covariance_(task.array(gradient_of(kTransition)), states_, states_, 2),
        state_noise_(task.array(gradient_of(kTransitionCovariance)), states_, states_),
        observation_(task.array(gradient_of(kObservation))),
        noise_(task.array(gradient_of(kObservationCovariance))),
        state_offsets_(task.arrays(gradient_of(kTransitionOffset))),
        y_offsets_(task.arrays(gradient_of(kObservationOffset))),
        y_(task.arrays(gradient_of(kSeries))),
        errors_(filter.width(0)),
        scratch_(zeros(filter.sensors().size())),
        lanes_transposed_(transition_by_lanes_ ? filter.width(0) : 0, states_) {
    objective_.seed(reverse_.gradient());
  }

  void step(int64_t t) {
    filter_.recall(t);
    if (filter_.collapses_after(t)) objective_.expand(reverse_.gradient(), filter_.collapsed());
    undo_advance(t);
    objective_.move_to(t);
    for (int64_t i = count_ - 1; i >= 0; --i) {
      if (filter_.update(t, i).kind == Filter::Update::Kind::kNoisy) undo_update(t, i);
    }
    const Sensors& sensors = filter_.sensors();
    for (int64_t i = 0; i < count_ && noise_ && sensors.are_coupled() && !filter_.is_copied(t); ++i) {
      const double* row = reverse_.gradient().covariance[sensors.live(i) - 1];
      for (int64_t j = 0; j < count_; ++j) noise_(t, i, j) += row[sensors.live(j) - 1];
    }
  }

  void finish() const {
    const Belief& gradient = reverse_.gradient();
    int64_t lane = 0;
    for (const Array& mean : task_.arrays(gradient_of(kInitialMean))) {
      for (int64_t i = 0; i < states_; ++i) mean(0, i) += gradient.lanes[i][lane];
      ++lane;
    }
    if (const Sink covariance(task_.array(gradient_of(kInitialCovariance)), states_, states_); covariance) {
      copy(covariance.sum(), gradient.covariance, states_, states_);
      covariance.close(0);
    }
    const Array diffuse = task_.array(gradient_of(kInitialDiffuse));
    if (!diffuse) return;
    int64_t direction = std::ssize(filter_.start().vague_variances);
    for (const int64_t column : filter_.start().diffuse_columns) {
      const double* change = estimate_.change[direction++];
      for (int64_t i = 0; i < states_; ++i) diffuse(0, i, column) += dot(gradient.lanes[i], change, filter_.width(0));
    }
  }

 private:
  // Forwards: X = T X + c, P = T P T' + Q.
  void undo_advance(int64_t t) {
    const Belief& gradient = reverse_.gradient();
    const int64_t size = padded(states_);
    if (state_noise_ && !filter_.is_copied(t)) kernels_.add(state_noise_.sum(), gradient.covariance, states_, size);
    state_noise_.close(t);
    for (int64_t s = 0; s < std::ssize(state_offsets_); ++s) {
      for (int64_t i = 0; i < states_; ++i) state_offsets_[s](t, i) += gradient.lanes[i][s];
    }
    if (transition_by_lanes_) {
      kernels_.transpose(lanes_transposed_, filter_.filtered_lanes(t), size, filter_.width(t));
      const int64_t lanes = task_.size() + (filter_.has_directions(t) ? estimate_.known : 0);
      multiply(Product::kAdd, transition_by_lanes_.sum(), gradient.lanes, lanes_transposed_, states_, lanes, size);
    }
    using enum Reverse::Covariance;
    const Reverse::Covariance if_needed = filter_.is_copied(t) ? kDeferred : kCarried;
    reverse_.retreat(t, needs_covariance_ ? if_needed : kIgnored);
    if (transition_by_covariance_ && !filter_.is_copied(t)) {
      multiply(Product::kAdd, transition_by_covariance_.sum(), Factor(reverse_.half()).transposed(),
               filter_.filtered_covariance(t), states_, states_, size);
    }
    transition_by_lanes_.close(t);
    transition_by_covariance_.close(t);
  }

  void undo_update(int64_t t, int64_t i) {
    const Filter::Update update = filter_.update(t, i);
    double variance = objective_.differentiate(t, update, errors_.data());
    reverse_.unobserve(t, i, errors_.data(), variance, /*through_gain=*/true);
    for (int64_t s = 0; s < std::ssize(y_); ++s) y_[s](t, i) += errors_[s];
    for (int64_t s = 0; s < std::ssize(y_offsets_); ++s) y_offsets_[s](t, i) -= errors_[s];
    if (noise_ && !filter_.sensors().are_coupled() && !filter_.is_copied(t)) noise_(t, i, i) += variance;
    if (!observation_) return;

    // The loading's gradient needs the belief before the update, so the update is taken out of the record.
    const int64_t live = filter_.sensors().live(i);
    const Rows lanes = filter_.filtered_lanes(t);
    kernels_.add_outer(lanes, -1, update.gain, update.errors, live, filter_.width(t));
    kernels_.dots(scratch_.data(), lanes, errors_.data(), states_, filter_.width(t));
    for (int64_t j = 0; j < states_; ++j) observation_(t, i, j) -= scratch_[j];
    if (filter_.is_copied(t)) return;
    const Rows covariance = filter_.filtered_covariance(t);
    kernels_.add_outer(covariance, update.variance, update.gain, update.gain, live, padded(live));
    kernels_.combine(scratch_.data(), reverse_.cross(), covariance, live, padded(states_));
    for (int64_t j = 0; j < states_; ++j)
      observation_(t, i, j) += scratch_[j] + (variance * update.variance * update.gain[j]);
  }

  const simd::RowKernels& kernels_ = simd::row_kernels();
  const Task& task_;
  Filter& filter_;
  const Estimate& estimate_;
  int64_t states_;
  int64_t count_;
  bool needs_covariance_;
  Reverse reverse_;
  Objective objective_;
  Sink transition_by_lanes_;
  Sink transition_by_covariance_;
  Sink state_noise_;
  Array observation_;
  Array noise_;
  std::vector<Array> state_offsets_;
  std::vector<Array> y_offsets_;
  std::vector<Array> y_;
  std::vector<double> errors_;
  std::vector<double> scratch_;
  Matrix lanes_transposed_;
};

}  // namespace

void differentiate(const Task& task, Filter& filter, const Estimate& estimate, std::vector<Snapshot> snapshots) {
  Adjoint adjoint(task, filter, estimate, std::move(snapshots));
  for (int64_t t = task.problem.steps - 1; t >= 0; --t) adjoint.step(t);
  adjoint.finish();
}

}  // namespace credence::state_space::scan
