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
        states_(task.problem.states),
        count_(task.problem.observations),
        size_(task.problem.readouts),
        report_(task, filter.start(), kSmoothedMean, kSmoothedCovariance, size_),
        reverse_(task, filter, report_.wants_covariance()),
        errors_(filter.width(0)),
        weighted_(states_, size_) {
    if (task.problem.has(kReadout)) readout_.emplace(task.array(kReadout), size_, states_);
  }

  void step(int64_t t) {
    reverse_.retreat(t);
    write(t);
    for (int64_t i = count_ - 1; i >= 0; --i) {
      const Filter::Update update = filter_.update(t, i);
      if (update.kind != Filter::Update::Kind::kNoisy) continue;
      double variance = -1 / update.variance;
      for (int64_t lane = 0; lane < filter_.width(t); ++lane) errors_[lane] = update.errors[lane] * variance;
      reverse_.unobserve(t, i, errors_.data(), variance, /*through_gain=*/false);
    }
  }

 private:
  void write(int64_t t) {
    const int64_t width = filter_.width(t);
    Rows cross = filter_.filtered_covariance(t);
    Rows cross_transposed = cross;
    if (readout_) {
      readout_->move_to(t);
      readout_->apply(report_.lanes(), filter_.filtered_lanes(t), width);
      readout_->sandwich(report_.covariance(), cross);
      cross = readout_->half();
      cross_transposed = readout_->half_transposed();
    } else {
      copy(report_.lanes(), filter_.filtered_lanes(t), size_, width);
      if (report_.wants_covariance()) copy(report_.covariance(), cross, size_, padded(size_));
    }
    multiply(Product::kAdd, report_.lanes(), cross, reverse_.gradient().lanes, size_, states_, width);
    if (report_.wants_covariance()) {
      multiply(Product::kSet, weighted_, reverse_.gradient().covariance, cross_transposed, states_, states_,
               padded(size_));
      multiply(Product::kAddLower, report_.covariance(), cross, weighted_, size_, states_, padded(size_));
    }
    report_.write(t, filter_.has_directions(t) ? &estimate_ : nullptr, readout_ ? &*readout_ : nullptr);
  }

  Filter& filter_;
  const Estimate& estimate_;
  int64_t states_;
  int64_t count_;
  int64_t size_;
  std::optional<Operator> readout_;
  Report report_;
  Reverse reverse_;
  std::vector<double> errors_;
  Matrix weighted_;
};

}  // namespace

void smooth(const Task& task, Filter& filter, const Estimate& estimate) {
  Smoother smoother(task, filter, estimate);
  for (int64_t t = task.problem.steps - 1; t >= 0; --t) smoother.step(t);
}

}  // namespace credence::state_space::scan
