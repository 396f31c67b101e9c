#include <cmath>
#include <optional>

#include "state_space/scan/report.h"
#include "state_space/scan/reverse.h"

namespace credence::state_space::scan {
namespace {

/// With the filtered X and P, a readout W, and C = W P, the smoothed means are W X + C r and their covariance is
/// C W' - C N C'. The reverse recursion carries r and -N.
class Smoother {
 public:
  Smoother(const Task& task, Filter& filter, const Estimate& estimate)
      : filter_(filter),
        estimate_(estimate),
        steps_(task.problem.steps),
        states_(task.problem.states),
        count_(task.problem.observations),
        size_(task.problem.readouts),
        report_(task, filter.start(), kSmoothedMean, kSmoothedCovariance, size_),
        reverse_(task, filter),
        errors_(filter.width(0)),
        weighted_(states_, size_),
        can_settle_(report_.wants_covariance() && task.array(kReadout).step == 0),
        before_(states_, states_) {
    if (task.problem.has(kReadout)) readout_.emplace(task.array(kReadout), size_, states_);
  }

  void step(int64_t t) {
    filter_.recall(t);
    if (filter_.collapses_after(t)) expand();
    constexpr int64_t kLookEvery = 4;
    const Rows covariance = reverse_.gradient().covariance;
    const bool is_watching = can_settle_ && !is_settled_ && filter_.is_steady(t) && t % kLookEvery == 0;
    if (is_watching) copy(before_, covariance, states_, padded(states_));
    const bool is_carried = report_.wants_covariance() && !is_settled_;
    reverse_.retreat(t, is_carried ? Reverse::Covariance::kCarried : Reverse::Covariance::kIgnored);
    write(t);
    for (int64_t i = count_ - 1; i >= 0; --i) {
      const Filter::Update update = filter_.update(t, i);
      if (update.kind != Filter::Update::Kind::kNoisy) continue;
      double variance = -1 / update.variance;
      for (int64_t lane = 0; lane < filter_.width(t); ++lane) errors_[lane] = update.errors[lane] * variance;
      reverse_.unobserve(t, i, errors_.data(), variance, /*through_gain=*/false);
    }
    is_settled_ =
        is_watching ? have_converged(covariance, before_, states_, steps_) : is_settled_ && filter_.is_steady(t);
  }

 private:
  /// Undoes the collapse. With its directions G, the later data move u to G'r + L w, where L L' = I - G'N G and w is
  /// standard normal. Given w, N becomes N + R R' and r becomes r + R w, where R L' = -N G.
  void expand() {
    const int64_t series = estimate_.series;
    const int64_t count = estimate_.directions;
    const Belief& carried = reverse_.gradient();
    const Rows spread = carried.lanes.from(0, series);
    multiply(Product::kSet, spread, carried.covariance, filter_.collapsed(), states_, states_, count);
    const Estimate later{series, count, count, Matrix(count, series + count)};
    multiply(Product::kSet, later.change, Factor(filter_.collapsed()).transposed(), carried.lanes, count, states_,
             later.change.stride());
    const Rows root = later.change.from(0, series);
    const Matrix spread_transposed(count, states_);
    const Matrix negated(states_, count);
    for (int64_t j = 0; j < count; ++j) {
      const double pivot = root[j][j] = std::sqrt(1 + root[j][j] - dot(root[j], root[j], j));
      std::fill(root[j] + j + 1, root[j] + count, 0.0);
      for (int64_t i = j + 1; i < count; ++i) root[i][j] = (root[i][j] - dot(root[i], root[j], j)) / pivot;
      for (int64_t i = 0; i < states_; ++i) {
        spread_transposed[j][i] = spread[i][j] = (spread[i][j] - dot(spread[i], root[j], j)) / pivot;
        negated[i][j] = -spread[i][j];
      }
    }
    multiply(Product::kAdd, carried.covariance, negated, spread_transposed, states_, count, padded(states_));
    filter_.rebase(later);
  }

  void write(int64_t t) {
    const int64_t width = filter_.width(t);
    Rows cross = filter_.filtered_covariance(t);
    Rows cross_transposed = cross;
    if (readout_) {
      readout_->move_to(t);
      readout_->apply(report_.lanes(), filter_.filtered_lanes(t), width);
      if (!is_settled_) readout_->sandwich(report_.covariance(), cross);
      cross = readout_->half();
      cross_transposed = readout_->half_transposed();
    } else {
      copy(report_.lanes(), filter_.filtered_lanes(t), size_, width);
      if (report_.wants_covariance() && !is_settled_) copy(report_.covariance(), cross, size_, padded(size_));
    }
    multiply(Product::kAdd, report_.lanes(), cross, reverse_.gradient().lanes, size_, states_, width);
    if (is_settled_) return report_.repeat(t);
    if (report_.wants_covariance()) {
      multiply(Product::kSet, weighted_, reverse_.gradient().covariance, cross_transposed, states_, states_,
               padded(size_));
      multiply(Product::kAddLower, report_.covariance(), cross, weighted_, size_, states_, padded(size_));
    }
    report_.write(t, filter_.has_directions(t) ? &estimate_ : nullptr, readout_ ? &*readout_ : nullptr);
  }

  Filter& filter_;
  const Estimate& estimate_;
  int64_t steps_;
  int64_t states_;
  int64_t count_;
  int64_t size_;
  std::optional<Operator> readout_;
  Report report_;
  Reverse reverse_;
  std::vector<double> errors_;
  Matrix weighted_;
  bool can_settle_;
  bool is_settled_ = false;  ///< whether N has reached its fixed point, and the next step back is like the last
  Matrix before_;
};

}  // namespace

void smooth(const Task& task, Filter& filter, const Estimate& estimate) {
  Smoother smoother(task, filter, estimate);
  for (int64_t t = task.problem.steps - 1; t >= 0; --t) smoother.step(t);
}

}  // namespace credence::state_space::scan
