#include <credence/math/scalar_functions.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "mixtures/dynamic_terms.h"

namespace credence::dist::dynamic {
namespace {

/// One component with its weight, on plain numbers.
struct WeightedComponent {
  WeightedComponent(const math::Scalars& s, bool tail)
      : is_tail(tail), concentration(s[tail ? 5 : 0]), scale(s[tail ? 4 : 1]), loc(s[2]), width(s[3]) {}

  [[nodiscard]] double hazard(double x) const {
    const double z = std::max(x, 0.0) / scale;
    if (!is_tail) return std::pow(z, concentration);
    if (concentration == 0) return z;
    return concentration * z <= -1 ? HUGE_VAL : std::log1p(concentration * z) / concentration;
  }
  [[nodiscard]] double point(double hazard) const {
    if (!is_tail) return scale * std::pow(hazard, 1 / concentration);
    return scale * (concentration == 0 ? hazard : std::expm1(concentration * hazard) / concentration);
  }
  /// How far x lies on the side where the weight is small, in widths.
  [[nodiscard]] double depth(double x) const { return (is_tail ? loc - x : x - loc) / width; }
  static double weight(double depth) { return std::atan2(1, depth) * std::numbers::inv_pi; }

  /// Whether u < weight(depth(x)). For d > 0, atan(1 / d) lies between 1 / (d + 2 / pi) and 1 / d.
  [[nodiscard]] bool accepts(double x, double u) const {
    const double d = depth(x);
    const double angle = std::numbers::pi * (d > 0 ? u : 1 - u);
    const double size = std::abs(d);
    if (angle * size >= 1) return d <= 0;
    if (angle * (size + 2 * std::numbers::inv_pi) < 1) return d > 0;
    return u < weight(d);
  }

  bool is_tail;
  double concentration, scale, loc, width;
};

/// A range of one component's hazard, and the most that its weight is there.
struct Stair {
  bool is_tail;
  double from;
  double share;  // of the mass beyond `from`
  double height;
  double cumulative_area;
};

/// Stairs at depths of 1, 4, 16, ... widths. Along each but a negligible last, the weight falls at most fourfold.
void add_stairs(const WeightedComponent& component, std::vector<Stair>& stairs) {
  const double inwards = component.is_tail ? -component.width : component.width;
  const double last_edge = component.is_tail ? 0 : HUGE_VAL;
  double edge = component.is_tail ? HUGE_VAL : 0;
  double height = 1;
  for (double depth = 1; edge != last_edge; depth *= 4) {
    const double area = stairs.empty() ? 0 : stairs.back().cumulative_area;
    const double rest = component.is_tail ? -std::expm1(-edge) : std::exp(-edge);
    const bool is_last = depth > 1e300 || rest * height < area / 16;
    const double next = is_last ? last_edge : component.hazard(component.loc + (inwards * depth));
    if (next != edge) {
      const double from = std::min(edge, next);
      const double share = -std::expm1(-std::abs(next - edge));
      stairs.push_back({component.is_tail, from, share, height, area + (std::exp(-from) * share * height)});
    }
    edge = next;
    height = WeightedComponent::weight(depth);
  }
}

/// Rejection under a staircase, which accepts about a quarter or more of its proposals however small Z is.
double draw_under_stairs(math::ScalarRandom& random, const math::Scalars& s) {
  constexpr int kMostTries = 100'000;
  if (!std::ranges::all_of(s, [](double value) { return std::isfinite(value); })) return NAN;
  std::vector<Stair> stairs;
  for (const bool is_tail : {true, false}) add_stairs({s, is_tail}, stairs);
  for (int attempt = 0; attempt < kMostTries; ++attempt) {
    const double area = random.uniform() * stairs.back().cumulative_area;
    const auto stair = std::ranges::find_if(stairs, [&](const Stair& each) { return each.cumulative_area > area; });
    if (stair == stairs.end()) break;
    const WeightedComponent component(s, stair->is_tail);
    const double x = component.point(stair->from - std::log1p(-stair->share * random.uniform()));
    if (component.accepts(x, random.uniform() * stair->height)) return x;
  }
  return NAN;
}

/// Either component proposes with probability 1/2, and its weight accepts. That takes 2 / Z tries on average. Any
/// accepted draw is exact, so the envelope may change after some failures.
double draw_dynamic(math::ScalarRandom& random, const math::Scalars& s) {
  constexpr int kPlainTries = 12;
  for (int attempt = 0; attempt < kPlainTries; ++attempt) {
    const WeightedComponent component(s, (random.bits() & 1U) != 0);
    const double x = component.point(-std::log(random.uniform()));
    if (component.accepts(x, random.uniform())) return x;
  }
  return draw_under_stairs(random, s);
}

}  // namespace

Tensor draw_by_rejection(const std::vector<Tensor>& parameters, const Tensor& like, const Generator& generator) {
  return math::sample_scalars(draw_dynamic, like, parameters, generator);
}

}  // namespace credence::dist::dynamic
