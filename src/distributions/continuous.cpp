#include <credence/distributions/continuous.h>
#include <credence/replay/primitives.h>

namespace credence::dist {
namespace {

using Interval = ContinuousFamily::Interval;

Tensor lies_above(const Tensor& x, const Tensor& low, bool closed) { return closed ? x >= low : x > low; }

bool is_all_inside(const Interval& interval, const Tensor& x) {
  // A bound that is a tensor is compared through the difference, which may be infinite, and one that is closed is
  // opened by the least step.
  const auto edge = [](double bound, bool closed, double outwards) {
    return closed ? std::nextafter(bound, outwards) : bound;
  };
  const auto low = interval.low.number();
  const auto high = interval.high.number();
  const auto clears = [&](const Tensor& gap, bool closed) {
    const double least = edge(0, closed, -1);
    return replay::surely_between(gap, least, kInfinity) || replay::surely_between(gap.clamp_max_(1), least, kInfinity);
  };
  if ((low || high) &&
      !replay::surely_between(x, edge(low.value_or(-kInfinity), low && interval.closed_low, -kInfinity),
                              edge(high.value_or(kInfinity), high && interval.closed_high, kInfinity))) {
    return false;
  }
  if (!low && !high && interval.closed_low == interval.closed_high) {
    return clears(at::minimum(x - interval.low.tensor().detach(), interval.high.tensor().detach() - x),
                  interval.closed_low);
  }
  return (low || clears(x - interval.low.tensor().detach(), interval.closed_low)) &&
         (high || clears(interval.high.tensor().detach() - x, interval.closed_high));
}

/// formula(x) in the interval, outside(low, high) elsewhere, and NaN for NaN.
Tensor within_interval(const Interval& interval, const Tensor& x, const math::Formula& formula,
                       const std::function<Tensor(const Tensor&, const Tensor&)>& outside) {
  const Tensor plain = x.detach();
  if (is_all_inside(interval, plain)) return formula(x);
  const Tensor low = interval.low.to(x.options());
  const Tensor high = interval.high.to(x.options());
  const Tensor inside =
      lies_above(plain, low, interval.closed_low).logical_and(lies_above(high, plain, interval.closed_high));
  const Tensor result = formula(at::where(inside, x, interval.inner.to(x.options()).detach()));
  return at::where(inside, result, at::where(plain.isnan(), plain, outside(low, high)));
}

}  // namespace

ContinuousFamily::ContinuousFamily(const char* name, std::initializer_list<Operand> parameters,
                                   std::initializer_list<Rule> rules, Validate validate)
    : ParametricFamily(name, parameters) {
  if (validate == Validate::kNo) return;
  for (size_t i = 0; const Rule& rule : rules) {
    const Tensor& value = parameter(i++);
    if (rule.kind == Rule::kFinite) require_finite(name, rule.name, value);
    if (rule.kind == Rule::kPositive) require_positive(name, rule.name, value);
  }
}

Support ContinuousFamily::support() const {
  const Interval range = interval();
  if (range.high.number() != kInfinity) return Support::between(range.low.to(options()), range.high);
  if (range.low.number() == -kInfinity) return Support::real();
  return range.low.number() == 0 ? Support::positive() : Support::above(range.low.to(options()));
}

Tensor ContinuousFamily::log_density(const Tensor& x) const {
  const auto formula = [&](const Tensor& inner) { return inner_log_density(inner); };
  return within_interval(interval(), x, formula, [&](const Tensor& low, const Tensor& high) {
    return at::where(x == low, log_density_at_low().to(x.options()),
                     at::where(x == high, log_density_at_high().to(x.options()), -kInfinity));
  });
}

Tensor ContinuousFamily::whole_tail(const Tensor& x, bool upper) const {
  const Interval range = interval();
  const auto formula = [&](const Tensor& inner) { return log_tail(inner, upper); };
  return within_interval({range.low, range.high, range.inner}, x, formula, [&](const Tensor& low, const Tensor& high) {
    return at::where(upper ? x >= high : x <= low, -kInfinity, at::zeros_like(x));
  });
}

Tensor ContinuousFamily::value_at(const Tensor& p) const {
  const auto formula = [&](const Tensor& inner) { return inner_quantile(inner); };
  return within_interval({0, 1, 0.5}, p, formula, [&](const Tensor&, const Tensor&) {
    const Support range = support();
    return at::where(p == 0, range.low.defined() ? Operand(range.low).to(p.options()) : at::full_like(p, -kInfinity),
                     range.high.defined() ? Operand(range.high).to(p.options()) : at::full_like(p, kInfinity));
  });
}

Tensor ContinuousFamily::inner_quantile(const Tensor& p) const { return ParametricFamily::value_at(p); }

Tensor ContinuousFamily::draw(at::IntArrayRef shape, const Generator& generator) const {
  return inner_quantile(uniform_noise(like(shape), generator));
}

Tensor ContinuousFamily::power_limit(const Tensor& exponent, const Tensor& log_factor) {
  return at::where(exponent > 0, -kInfinity, at::where(exponent < 0, kInfinity, log_factor));
}

Tensor ContinuousFamily::above_zero(const Tensor& x) { return x.clamp_min(math::tiny_of(x)); }

Tensor ContinuousFamily::inside_unit(const Tensor& x) {
  return x.clamp(math::tiny_of(x), 1 - (math::epsilon_of(x) / 2));
}

Tensor ContinuousFamily::moment(const Tensor& exists, const Tensor& parameter, double stand_in,
                                const math::Formula& formula, const Operand& otherwise) const {
  return over_batch(where_inside(exists, parameter, stand_in, formula, otherwise));
}

}  // namespace credence::dist
