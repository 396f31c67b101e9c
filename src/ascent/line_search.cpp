#include "ascent/line_search.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace credence::ascent {
namespace {

constexpr double kLeastRise = 1e-4;  // of what the first slope promises
constexpr double kMostSlope = 0.9;   // of the first slope
constexpr int kMostTrials = 40;

struct Trial {
  double step, value, slope;
};

/// The top of the cubic through two trials, kept away from both.
double between(const Trial& best, const Trial& other) {
  const double width = other.step - best.step;
  if (!std::isfinite(other.value)) return best.step + 0.2 * width;
  const double bend = 3 * (other.value - best.value) / width - best.slope - other.slope;
  const double root = std::copysign(std::sqrt(bend * bend - best.slope * other.slope), width);
  const double share = 1 - (root - other.slope - bend) / (best.slope - other.slope + 2 * root);
  return best.step + (std::isfinite(share) ? std::clamp(share, 0.05, 0.9) : 0.3) * width;
}

}  // namespace

bool search_line(const Objective& objective, const Point& from, const Vector& direction, double step, Point& to) {
  const auto try_step = [&](double length) {
    for (size_t i = 0; i < direction.size(); ++i) to.x[i] = from.x[i] + length * direction[i];
    to.value = objective(to.x, to.gradient);
    return Trial{length, to.value, dot(to.gradient, direction)};
  };
  const Trial first{0, from.value, dot(from.gradient, direction)};
  // Near the top, differences of values are lost in rounding long before slopes are.
  const double rounding = 1e-13 * std::abs(from.value);
  Trial best = first;
  std::optional<Trial> other;  // with `best`, it brackets a top
  for (int count = 0; count < kMostTrials; ++count) {
    const Trial trial = try_step(step);
    if (trial.value + rounding >= std::max(best.value, first.value + kLeastRise * step * first.slope)) {
      if (std::abs(trial.slope) <= kMostSlope * first.slope) return true;
      if (trial.slope * (step - best.step) < 0) other = best;
      best = trial;
    } else {
      other = trial;
    }
    if (other && std::abs(other->step - best.step) <= 1e-6 * best.step) break;
    step = other ? between(best, *other) : 4 * step;
  }
  return best.value > first.value && try_step(best.step).value > first.value;
}

}  // namespace credence::ascent
