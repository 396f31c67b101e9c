#include <ATen/ATen.h>
#include <credence/math/fixed_rules.h>
#include <credence/math/functions.h>
#include <credence/math/normal_integrals.h>
#include <credence/replay/primitives.h>
#include <torch/csrc/jit/frontend/tracer.h>

// Places are given as z = (f - loc) / scale.
namespace credence::math {
namespace {

/// The normal's mass beyond this is below rounding.
constexpr double kNormalReach = 9;

/// n integrals.
struct Integrals {
  std::vector<Tensor> columns;  // loc, scale and the arguments, each [n]

  [[nodiscard]] const Tensor& loc() const { return columns[0]; }
  [[nodiscard]] const Tensor& scale() const { return columns[1]; }
  [[nodiscard]] Tensor operator()(const Integrand& h, const Tensor& z) const {
    return h(at::addcmul(loc(), scale(), z), {columns.begin() + 2, columns.end()});
  }
  /// Where a link overflows, nothing is left of a density.
  [[nodiscard]] Tensor log_of(const Integrand& log_h, const Tensor& z) const {
    const Tensor value = (*this)(log_h, z);
    return at::where(value.isnan(), -HUGE_VAL, value);
  }
  [[nodiscard]] Integrals map(const std::function<Tensor(const Tensor&)>& change) const {
    Integrals changed = *this;
    for (Tensor& column : changed.columns) column = change(column);
    return changed;
  }
  /// [count, 1]
  [[nodiscard]] Tensor evenly(double from, double to, int64_t count) const {
    return at::linspace(from, to, count, loc().options()).unsqueeze(1);
  }
};

using IntegralSolver = std::function<Tensor(const Integrals&)>;

/// So that the nodes of all elements are never in memory at once. A trace cannot loop.
Tensor solve_in_chunks(const Integrals& all, int64_t size, const IntegralSolver& solve) {
  const int64_t count = all.loc().sizes().front();
  if (count <= size || torch::jit::tracer::isTracing()) return solve(all);
  std::vector<Tensor> parts;
  for (int64_t start = 0; start < count; start += size)
    parts.push_back(solve(all.map([&](const Tensor& column) { return column.slice(0, start, start + size); })));
  return at::cat(parts);
}

Tensor standard_log_density(const Tensor& z) { return (z * z + kLogTwoPi) * -0.5; }

struct LogRule {
  Tensor z;
  Tensor log_weights;  // with the normal's density
};

LogRule even_normal_rule(const Integrals& some) {
  const Tensor z = some.evenly(-8.8, 8.8, 45);
  return {z, standard_log_density(z) + std::log(0.4)};
}

/// `value` if the terms [45, n] of the even rule have died away at both ends, and its three interleaved rules agree;
/// the whole rule's error is then at most about the cube of theirs. Otherwise NaN.
Tensor if_converged(const Tensor& value, const Tensor& terms) {
  const Tensor size = terms.abs().sum(0);
  const Tensor thirds = terms.unflatten(0, {15, 3}).sum(0);
  const Tensor agree = thirds.amax(0) - thirds.amin(0) <= 1e-3 * size;
  const Tensor ends_vanish = terms.select(0, 0).abs() + terms.select(0, -1).abs() <= 1e-14 * size;
  return at::where(agree.logical_and(ends_vanish), value, NAN);
}

/// Whether three of the evenly spaced `heights` [nodes, n] are within 1 of the highest. They are not if a spike hides
/// between two of them, even one with the tails of Cauchy's density.
Tensor resolves_peak(const Tensor& heights) { return (heights >= heights.amax(0) - 1).sum(0) >= 3; }

/// A place where an integrand changes, and the distance over which it does.
struct Landmark {
  Tensor z;
  Tensor width;
};

/// Links bend within a few units of f = 0.
Landmark link_bend(const Integrals& some) {
  const Tensor width = some.scale().detach().clamp_min(1e-100).reciprocal();
  return {-some.loc().detach() * width, width};
}

/// The peak of a function of z, looked for from `start` and within +-reach. The steps grow until they have passed it,
/// and shrink until they resolve it.
Landmark find_peak(const std::function<Tensor(const Tensor&)>& height, const Tensor& start, const Tensor& reach) {
  const Tensor order = at::arange(7, start.options()).unsqueeze(1);
  const Tensor offsets = (order / 2).ceil() * (1 - 2 * order.remainder(2));  // 0, -1, 1, ...: the centre wins a tie
  Tensor z = start;
  Tensor step = at::ones_like(z);
  Tensor is_open = step > 0;
  Tensor grows = is_open;
  for (int round = 0; round < 18 && !replay::surely(is_open.logical_not()); ++round) {
    const Tensor wanted = at::addcmul(z, offsets, step);
    const Tensor tried = wanted.clamp(-reach, reach);
    const Tensor heights = height(tried);
    const Tensor best = std::get<1>(heights.max(0, /*keepdim=*/true));
    z = at::where(is_open, tried.gather(0, best).squeeze(0), z);
    const Tensor is_outermost = best.squeeze(0) >= 5;
    const Tensor is_resolved = resolves_peak(at::where(tried == wanted, heights, -HUGE_VAL));
    is_open = is_open.logical_and(is_outermost.logical_or(is_resolved.logical_not()));
    grows = grows.logical_and(is_outermost);
    step = at::where(is_open, at::where(grows, step * 4, step / 4), step);
  }
  return {z, step};
}

/// Gauss's rule on panels that widen away from each landmark, and are never too wide for the normal itself, which is
/// covered to 3 `panels` on each side. Nothing lies beyond +-reach.
LogRule panel_rule(const Integrals& some, const std::vector<Landmark>& landmarks, int64_t panels, const Tensor& reach) {
  const auto end = static_cast<double>(3 * panels);
  std::vector<Tensor> edges = {some.evenly(-end, end, (2 * panels) + 1) + at::zeros_like(reach)};
  for (const auto& [z, width] : landmarks) {
    const Tensor near = (width * some.evenly(0, 3, 4).exp()).clamp_max(kNormalReach);
    const Tensor last = near.select(0, -1);
    const Tensor away = at::cat({near, last * (kNormalReach / last).pow(some.evenly(0.25, 1, 4))});
    edges.insert(edges.end(), {z.unsqueeze(0), z - away, z + away});
  }
  const Tensor sorted = std::get<0>(at::cat(edges).clamp(-reach, reach).sort(0));
  const Tensor low = sorted.slice(0, 0, -1);
  const Tensor length = sorted.slice(0, 1) - low;
  const auto [nodes, weights] = gauss_legendre_rule(8, reach.options());
  const Tensor z = at::addcmul(low, unsqueeze_back(nodes, 2), length).flatten(0, 1);
  return {z, standard_log_density(z) + (unsqueeze_back(weights.log(), 2) + length.log()).flatten(0, 1)};
}

/// quick(), and careful() for those elements at which that is NaN.
Tensor solve_integrals(const Tensor& loc, const Tensor& scale, std::vector<Tensor> arguments,
                       const IntegralSolver& quick, const IntegralSolver& careful) {
  arguments.insert(arguments.begin(), {loc, scale});
  const Integrals given{at::broadcast_tensors(arguments)};
  const Integrals all = given.map([](const Tensor& column) { return column.flatten().to(at::kDouble); });
  Tensor result = solve_in_chunks(all, 2048, quick);
  if (const Tensor is_hard = result.isnan(); !replay::surely(is_hard.logical_not())) {
    const Tensor places = is_hard.nonzero().squeeze(1);
    const Integrals hard = all.map([&](const Tensor& column) { return column.index_select(0, places); });
    Tensor refined = solve_in_chunks(hard, 256, careful);
    for (const Tensor& column : hard.columns) refined = at::where(column.isnan(), column, refined);
    result = result.index_copy(0, places, refined);
  }
  return result.reshape_as(given.loc()).to(loc.scalar_type());
}

}  // namespace

Tensor normal_mean(const Integrand& h, const Tensor& loc, const Tensor& scale, const std::vector<Tensor>& arguments) {
  const auto quick = [&](const Integrals& some) {
    const auto [z, log_weights] = even_normal_rule(some);
    const Tensor terms = some(h, z) * log_weights.exp();
    return if_converged(terms.sum(0), terms.detach());
  };
  const auto careful = [&](const Integrals& some) {
    // Further than the normal alone needs, since h may grow like exp(2 f).
    const auto [z, log_weights] = panel_rule(some, {link_bend(some)}, 5, at::full_like(some.loc(), 15));
    return (some(h, z) * log_weights.exp()).sum(0);
  };
  return solve_integrals(loc, scale, arguments, quick, careful);
}

Tensor log_normal_mean(const Integrand& log_h, const Integrand& guide, const Tensor& loc, const Tensor& scale,
                       const std::vector<Tensor>& arguments) {
  const auto quick = [&](const Integrals& some) {
    const auto [z, log_weights] = even_normal_rule(some);
    const Tensor heights = some(log_h, z);
    const Tensor log_terms = heights + log_weights;
    const Tensor shift = log_terms.detach().amax(0);
    const Tensor terms = (log_terms - shift).exp();
    const Tensor is_resolved = resolves_peak((guide ? some(guide, z) : heights).detach());
    return at::where(is_resolved, if_converged(terms.sum(0).log() + shift, terms.detach()), NAN);
  };
  const auto place_nodes = [&](const Integrals& some) {
    const at::NoGradGuard no_grad;
    const auto whole = [&](const Tensor& z) { return some.log_of(log_h, z) - 0.5 * z * z; };
    const Tensor far = at::full_like(some.loc(), 1e9);
    const Landmark mode = find_peak(whole, at::zeros_like(far), far);
    // Heavy tails give a second mode, at the guide's peak. It counts only where the normal is not far below the first.
    const Tensor depth = (-whole(mode.z.unsqueeze(0)).squeeze(0)).clamp(0, 1e17);
    const Tensor reach = at::maximum((2 * depth + 80).sqrt(), mode.z.abs() + kNormalReach);
    const Landmark peak =
        find_peak([&](const Tensor& z) { return some.log_of(guide ? guide : log_h, z); }, mode.z, reach);
    return panel_rule(some, {mode, peak, link_bend(some)}, 3, at::maximum(mode.z.abs(), peak.z.abs()) + kNormalReach);
  };
  const auto careful = [&](const Integrals& some) {
    const auto [z, log_weights] = place_nodes(some);
    return log_sum_exp(some.log_of(log_h, z) + log_weights, 0);
  };
  return solve_integrals(loc, scale, arguments, quick, careful);
}

}  // namespace credence::math
