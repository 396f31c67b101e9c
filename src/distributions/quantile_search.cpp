#include "distributions/quantile_search.h"

#include <ATen/ATen.h>
#include <ATen/TracerMode.h>
#include <credence/distributions/guards.h>
#include <credence/distributions/parametric.h>
#include <credence/math/functions.h>

#include "distributions/in_batches.h"
#include "distributions/masses.h"

namespace credence::dist {
namespace {

/// Narrows a bracket round the quantile. Each element's ends meet once it is found.
class QuantileSearch {
 public:
  QuantileSearch(const Distribution& distribution, const Tensor& probability, Tensor low, Tensor high)
      : distribution_(distribution),
        is_far_(probability > 0.9999),
        any_far_(!replay::is_done(is_far_.logical_not())),
        target_(any_far_ ? at::where(is_far_, 1 - probability, probability) : probability),
        low_(std::move(low)),
        high_(std::move(high)) {}

  /// Newton's method on the normal score of the cdf, which is a line for a normal distribution. A step that would leave
  /// the bracket halves it. True if all are found.
  bool follow_density() {
    constexpr int kMostSteps = 16;
    const double epsilon = epsilon_of(low_);
    const Tensor wanted = at::special_ndtri(target_);
    const Tensor rounding = target_ * (4 * epsilon);
    Tensor x = middle();
    for (int i = 0; i < kMostSteps; ++i) {
      const Tensor tail = tail_at(x);
      const Tensor is_reached = reaches(tail);
      cut(x, is_reached);
      const Tensor score = at::special_ndtri(tail);
      const Tensor log_slope = unchecked_log_prob(distribution_, x) + 0.5 * (score * score + math::kLogTwoPi);
      // Without a density, x may lie on a plateau, whose start is wanted.
      const Tensor is_root = ((tail - target_).abs() <= rounding).logical_and(log_slope.abs() < kInfinity);
      const Tensor least_step = x.abs() * epsilon;
      high_ = at::where(is_root, x, high_);
      low_ = at::where(is_root.logical_or(high_ - low_ < 2 * least_step), high_, low_);
      if (replay::is_done(low_ >= high_)) return true;
      // A tiny step proves nothing beside a narrow peak, so one of a last digit is taken, to cross the root.
      const Tensor step = at::maximum((wanted - score).abs() * (-log_slope).exp(), least_step);
      const Tensor next = at::where(is_reached, x - step, x + step);
      x = at::where((next > low_).logical_and(next < high_), next, middle());
    }
    return false;
  }

  /// It lands exactly on an atom.
  void bisect() {
    high_ = at::where(reaches(tail_at(low_)), low_, high_);
    const int halvings = low_.scalar_type() == at::kDouble ? 72 : 40;
    for (int i = 0; i < halvings; ++i) {
      const Tensor x = middle();
      if (replay::is_done((x <= low_).logical_or(x >= high_))) break;
      cut(x, reaches(tail_at(x)));
    }
  }

  [[nodiscard]] const Tensor& high() const { return high_; }

 private:
  /// The cdf is the quicker, but has too few digits near 1. There this is the upper tail.
  [[nodiscard]] Tensor tail_at(const Tensor& x) const {
    const Tensor below = distribution_.cdf(x);
    return any_far_ ? at::where(is_far_, distribution_.log_survival(x).exp(), below) : below;
  }

  [[nodiscard]] Tensor reaches(const Tensor& tail) const {
    return any_far_ ? at::where(is_far_, tail <= target_, tail >= target_) : tail >= target_;
  }

  /// Positive ends that are orders of magnitude apart have their geometric mean.
  [[nodiscard]] Tensor middle() const {
    const Tensor is_wide = (low_ > 0).logical_and(high_ > 1024 * low_);
    return at::where(is_wide, low_.sqrt() * high_.sqrt(), 0.5 * low_ + 0.5 * high_);
  }

  void cut(const Tensor& x, const Tensor& is_reached) {
    high_ = at::where(is_reached, x, high_);
    low_ = at::where(is_reached, low_, x);
  }

  const Distribution& distribution_;
  Tensor is_far_;
  bool any_far_;
  Tensor target_;  // for the tail
  Tensor low_;
  Tensor high_;
};

}  // namespace

Tensor quantile_between(const Distribution& distribution, const Tensor& probability, Tensor low, Tensor high) {
  high = at::where(probability == 0, low, high);
  QuantileSearch search(distribution, probability, std::move(low), std::move(high));
  // A trace would keep the number of steps.
  const bool may_follow = masses_of(distribution) == Masses::kNone && !at::tracer::impl::is_dispatch_enabled();
  if (!may_follow || !search.follow_density()) search.bisect();
  return search.high();
}

}  // namespace credence::dist
