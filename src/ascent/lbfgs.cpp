#include "ascent/lbfgs.h"

#include <credence/math/scalar_functions.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>

namespace credence::ascent {
namespace {

void add_multiple(Vector& to, double factor, const Vector& from) {
  for (size_t i = 0; i < to.size(); ++i) to[i] += factor * from[i];
}

/// The sum of weights x^2.
double weighted_squares(const Vector& weights, const Vector& x) {
  return std::transform_reduce(weights.begin(), weights.end(), x.begin(), 0.0, std::plus(),
                               [](double weight, double value) { return weight * value * value; });
}

/// Rescales the coordinates until each row of the Hessian has about unit length. Up to 8 coordinates are probed
/// exactly, with the signs of a Hadamard matrix, and more with 8 sets of random signs.
void equilibrate(const Objective& objective, const Point& at, Vector& variances) {
  constexpr int kRounds = 8;
  constexpr double kMostChange = 1e4;
  const size_t size = at.x.size();
  const size_t probes = std::min<size_t>(std::bit_ceil(size), 8);
  math::ScalarRandom random(0);
  Vector shift(size), squares(size), x(size), gradient(size);
  double reach = 1e-3;
  for (int round = 0; round < kRounds; ++round) {
    for (size_t i = 0; i < size; ++i) {
      const double magnitude = std::abs(at.x[i]);
      shift[i] = std::clamp(reach * std::sqrt(variances[i]), 1e-14 * magnitude, 0.01 * (1 + magnitude));
    }
    std::ranges::fill(squares, 0);
    bool is_finite = true;
    for (size_t probe = 0; probe < probes && is_finite; ++probe) {
      for (size_t i = 0; i < size; ++i) {
        const uint64_t bits = size <= probes ? i & probe : random.bits();
        x[i] = at.x[i] + (std::popcount(bits) % 2 == 0 ? shift[i] : -shift[i]);
      }
      is_finite = std::isfinite(objective(x, gradient));
      for (size_t i = 0; i < size; ++i) squares[i] += std::pow(gradient[i] - at.gradient[i], 2);
    }
    if (!is_finite) {
      reach /= 30;
      continue;
    }
    bool has_settled = true;
    for (size_t i = 0; i < size; ++i) {
      const double found = shift[i] / std::sqrt(squares[i] / static_cast<double>(probes));
      const double before = variances[i];
      variances[i] = std::clamp(std::clamp(found, before / kMostChange, before * kMostChange), 1e-100, 1e30);
      has_settled = has_settled && variances[i] < 4 * before && before < 4 * variances[i];
    }
    if (has_settled) return;
  }
}

/// The latest steps, and how the gradient fell over each.
class Memory {
 public:
  explicit Memory(int64_t capacity) : capacity_(capacity) {}

  [[nodiscard]] bool empty() const { return pairs_.empty(); }
  void clear() { pairs_.clear(); }

  void remember(const Point& from, const Point& to) {
    Pair pair{.step = to.x, .fall = from.gradient};
    add_multiple(pair.step, -1, from.x);
    add_multiple(pair.fall, -1, to.gradient);
    pair.curvature = dot(pair.step, pair.fall);
    if (!(pair.curvature > 0)) return;
    if (std::ssize(pairs_) == capacity_) pairs_.pop_back();
    pairs_.push_front(std::move(pair));
  }

  /// The inverse Hessian times the gradient, by the two-loop recursion from a multiple of diag(variances).
  Vector direction(Vector gradient, const Vector& variances) {
    for (Pair& pair : pairs_) {
      pair.share = dot(pair.step, gradient) / pair.curvature;
      add_multiple(gradient, -pair.share, pair.fall);
    }
    const double multiple = empty() ? 1 : pairs_.front().curvature / weighted_squares(variances, pairs_.front().fall);
    for (size_t i = 0; i < gradient.size(); ++i) gradient[i] *= multiple * variances[i];
    for (auto pair = pairs_.rbegin(); pair != pairs_.rend(); ++pair)
      add_multiple(gradient, pair->share - dot(pair->fall, gradient) / pair->curvature, pair->step);
    return gradient;
  }

 private:
  struct Pair {
    Vector step, fall;
    double curvature = 0, share = 0;
  };

  int64_t capacity_;
  std::deque<Pair> pairs_;  // the latest first
};

/// At most 1. A longer first trial can land on a plateau, such as that of a scale near zero, and stay there.
double first_step(const Vector& x, const Vector& direction) {
  double step = 1;
  for (size_t i = 0; i < x.size(); ++i) step = std::min(step, (1 + std::abs(x[i])) / std::abs(direction[i]));
  return step;
}

}  // namespace

// A coordinate much wider than the rest hardly shows in the remembered steps, so a search could seem to have ended
// far from the top. It therefore ends only if it still seems so with freshly measured variances.
Climb maximise(const Objective& objective, Vector start, const Limits& limits) {
  const size_t size = start.size();
  Climb climb{.top = {.x = std::move(start), .gradient = Vector(size)}, .variances = Vector(size, 1)};
  Point& at = climb.top;
  at.value = objective(at.x, at.gradient);
  Point next = at;
  Memory memory(limits.history);
  int64_t measured_at = -1;
  int64_t next_measurement = 30;
  const auto measure = [&] {
    if (measured_at != climb.iterations) equilibrate(objective, at, climb.variances);
    measured_at = climb.iterations;
    next_measurement = climb.iterations + std::max<int64_t>(30, climb.iterations / 2);
    return weighted_squares(climb.variances, at.gradient) / 2;
  };
  while (climb.iterations < limits.iterations) {
    if (climb.iterations >= next_measurement) measure();
    Vector direction = memory.direction(at.gradient, climb.variances);
    if (dot(direction, at.gradient) / 2 <= limits.tolerance) {
      const double rise = measure();
      direction = memory.direction(at.gradient, climb.variances);
      if (std::max(rise, dot(direction, at.gradient) / 2) <= limits.tolerance) {
        climb.ending = Ending::kConverged;
        return climb;
      }
    }
    if (dot(direction, at.gradient) > 0 && search_line(objective, at, direction, first_step(at.x, direction), next) &&
        next.x != at.x) {
      memory.remember(at, next);
      std::swap(at, next);
      ++climb.iterations;
      continue;
    }
    const bool has_tried_all = memory.empty() && measured_at == climb.iterations;
    const double rise = measure();
    memory.clear();
    if (has_tried_all) {
      // A model in float32 cannot show a rise that is below its rounding.
      climb.ending = rise <= std::clamp(2e-7 * std::abs(at.value), 1e-5, 0.05) ? Ending::kConverged : Ending::kStalled;
      return climb;
    }
  }
  measure();
  return climb;
}

}  // namespace credence::ascent
