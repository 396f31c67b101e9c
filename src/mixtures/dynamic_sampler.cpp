#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "math/sample_blocks.h"
#include "mixtures/dynamic_terms.h"
#include "simd/calls.h"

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
    if (random.uniform() * stair->height < WeightedComponent::weight(component.depth(x))) return x;
  }
  return NAN;
}

/// One proposal from one component for each of these elements, with its functions in vector kernels. Those that its
/// weight refuses are appended to `refused`, whose new end it gives.
template <bool kTail>
int32_t* propose(math::ScalarRandom& random, std::span<const math::Scalars> arguments,
                 std::span<const int32_t> elements, std::span<double> draws, int32_t* refused) {
  const int64_t count = std::ssize(elements);
  if (count == 0) return refused;
  std::vector<double> memory(2 * count);
  double* work = memory.data();
  double* levels = work + count;
  simd::fill_uniform(simd::Type::kDouble, work, 2 * count, random.bits());
  const auto each = [&](const auto& formula) {
    for (int64_t i = 0; i < count; ++i) work[i] = formula(work[i], arguments[elements[i]], draws[elements[i]]);
  };
  simd::map_in_place(simd::Map::kLog, work, count);  // minus the hazard
  if constexpr (kTail) {
    each([](double log_u, const math::Scalars& s, double& x) { return (x = -log_u) * s[5]; });
    simd::map_in_place(simd::Map::kExpm1, work, count);
  } else {
    for (int64_t i = 0; i < count; ++i) work[i] = -work[i];
    simd::map_in_place(simd::Map::kLog, work, count);
    each([](double log_hazard, const math::Scalars& s, double& /*x*/) { return log_hazard / s[0]; });
    simd::map_in_place(simd::Map::kExp, work, count);
  }
  each([](double value, const math::Scalars& s, double& x) {
    x = kTail ? s[4] * (s[5] == 0 ? x : value / s[5]) : s[1] * value;
    return (kTail ? x - s[2] : s[2] - x) / s[3];
  });
  simd::map_in_place(simd::Map::kAtan, work, count);
  for (int64_t i = 0; i < count; ++i) {
    *refused = elements[i];
    refused += std::numbers::pi * (levels[i] - 0.5) < work[i] ? 0 : 1;
  }
  return refused;
}

/// Either component proposes with probability 1/2, and its weight accepts. That takes 2 / Z tries on average. Any
/// accepted draw is exact, so the envelope may change after some failures.
void draw_dynamic(math::ScalarRandom& random, std::span<const math::Scalars> arguments, std::span<double> draws) {
  constexpr int kPlainTries = 12;
  std::vector<int32_t> waiting(draws.size());
  std::vector<int32_t> of_body(draws.size());
  std::vector<int32_t> of_tail(draws.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  for (int attempt = 0; attempt < kPlainTries && !waiting.empty(); ++attempt) {
    size_t tails = 0;
    for (size_t i = 0; i < waiting.size(); ++i) {
      of_tail[tails] = of_body[i - tails] = waiting[i];
      tails += random.bits() & 1U;
    }
    int32_t* end = propose<false>(random, arguments, {of_body.data(), waiting.size() - tails}, draws, waiting.data());
    end = propose<true>(random, arguments, {of_tail.data(), tails}, draws, end);
    waiting.resize(end - waiting.data());
  }
  for (const int32_t element : waiting) draws[element] = draw_under_stairs(random, arguments[element]);
}

}  // namespace

Tensor draw_by_rejection(const std::vector<Tensor>& parameters, const Tensor& like, const Generator& generator) {
  return math::sample_blocks(draw_dynamic, like, parameters, generator);
}

}  // namespace credence::dist::dynamic
