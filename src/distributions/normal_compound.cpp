#include <credence/distributions/counting.h>
#include <credence/distributions/normal_compound.h>
#include <credence/math/normal_integrals.h>

#include "distributions/combining.h"

namespace credence::dist {
namespace {

/// A function of the conditional and of one more argument, which follows the parameters.
math::Integrand of_conditional(const NormalCompound::Given& given,
                               std::function<Tensor(const Distribution&, const Tensor&)> statistic) {
  return [&given, statistic = std::move(statistic)](const Tensor& f, const std::vector<Tensor>& arguments) {
    return statistic(given(f, {arguments.begin(), arguments.end() - 1}), arguments.back());
  };
}

}  // namespace

NormalCompound::NormalCompound(const Normal& f, Given given, const Parameters& parameters, MomentFormula moments)
    : Parametric("NormalCompound", joined(f.parameters(), parameters), Shape(parameters.size() + 2, 0), {}),
      given_(std::move(given)),
      moments_(std::move(moments)) {
  require(static_cast<bool>(given_), "NormalCompound: given is an empty function");
}

Tensor NormalCompound::average(const std::function<Tensor(const Distribution&, const Tensor&)>& statistic,
                               const Tensor& value) const {
  return math::normal_mean(of_conditional(given_, statistic), parameter(0), parameter(1), joined(others(), {value}));
}

Tensor NormalCompound::mean() const {
  if (moments_) return over_batch(moments_(function(), others()).mean);
  return average([](const Distribution& y, const Tensor&) { return y.mean(); }, parameter(0));
}

Tensor NormalCompound::explained_variance() const {
  if (moments_) return over_batch(moments_(function(), others()).explained);
  return average([](const Distribution& y, const Tensor& centre) { return (y.mean() - centre).square(); }, mean());
}

Tensor NormalCompound::variance() const {
  if (moments_) {
    const Moments all = moments_(function(), others());
    return over_batch(all.explained + all.unexplained);
  }
  return average(
      [](const Distribution& y, const Tensor& centre) { return y.variance() + (y.mean() - centre).square(); }, mean());
}

Tensor NormalCompound::draw(at::IntArrayRef shape, const Generator& generator) const {
  return given(at::addcmul(parameter(0), parameter(1), normal_noise(like(shape), generator))).sample({}, generator);
}

Tensor NormalCompound::log_mean(LogProbability method, const Tensor& y) const {
  // As a function of f, a tail at y changes where the density at y peaks.
  const auto guide = [](const Distribution& conditional, const Tensor& value) {
    return conditional.log_prob(conditional.support().is_integer ? value.floor() : value);
  };
  const bool is_density = method == &Distribution::log_prob;
  return math::log_normal_mean(of_conditional(given_, method),
                               is_density ? math::Integrand() : of_conditional(given_, guide), parameter(0),
                               parameter(1), joined(others(), {y}));
}

Tensor NormalCompound::log_below(const Tensor& y) const { return log_mean(&Distribution::log_cdf, y).clamp_max(0); }

Tensor NormalCompound::log_above(const Tensor& y) const {
  return log_mean(&Distribution::log_survival, y).clamp_max(0);
}

Tensor NormalCompound::value_at(const Tensor& probability) const {
  if (support().is_integer) return count_quantile(*this, probability);
  const bool is_inner = replay::holds((probability > 0).logical_and(probability < 1));
  const Tensor x = is_inner ? newton_quantile(probability) : Tensor();
  return x.defined() ? with_quantile_gradient(x, probability) : Parametric::value_at(probability);
}

Tensor NormalCompound::newton_quantile(const Tensor& p) const {
  const at::NoGradGuard no_grad;
  // If y rises or falls with f, then f and y are both on one side of their sqrt(p) quantiles with probability p.
  const auto bounds = [&](const Tensor& level) {
    const Tensor shift = parameter(1) * at::special_ndtri(level);
    return at::stack({given(parameter(0) - shift).quantile(level), given(parameter(0) + shift).quantile(level)});
  };
  Tensor high = bounds(p.sqrt()).amax(0);
  Tensor low = bounds(-at::expm1(0.5 * at::log1p(-p))).amin(0);
  Tensor x = given(parameter(0)).quantile(p).clamp(low, high);

  // Each half is found in its own tail, where the probabilities keep their digits.
  const Tensor is_upper = p > 0.5;
  const bool only_upper = replay::is_done(is_upper);
  const bool only_lower = replay::is_done(p <= 0.5);
  const Tensor target = at::where(is_upper, at::log1p(-p), p.log());
  for (int round = 0; round < 64; ++round) {
    Tensor tail = only_upper ? log_above(x) : log_below(x);
    if (!only_upper && !only_lower) tail = at::where(is_upper, log_above(x), tail);
    const Tensor excess = at::where(is_upper, target - tail, tail - target);
    const Tensor step = excess * (tail - log_density(x)).exp();
    const Tensor is_found = (excess.abs() < 1e-5).logical_or(step.abs() < 4 * epsilon_of(x) * x.abs());
    const Tensor next = x - step.nan_to_num(0, 0, 0);
    if (replay::is_done(is_found)) return next;
    high = at::where(excess > 0, x, high);
    low = at::where(excess > 0, low, x);
    x = at::where(is_found, x, at::where((next > low).logical_and(next < high), next, 0.5 * low + 0.5 * high));
  }
  return {};
}

}  // namespace credence::dist
