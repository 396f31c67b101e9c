#include <credence/distributions/counting.h>
#include <credence/replay/primitives.h>

namespace credence::dist {

Support CountRange::support() const {
  if (total.defined()) return Support::integers(first, total);
  return std::isinf(last) ? Support::integers(first) : Support::integers(first, last);
}

Tensor CountRange::contains(const Tensor& x) const {
  const Tensor nearest = x.detach().floor().clamp_(first, std::min(last, 1 / tiny_of(x)));
  return (total.defined() ? at::minimum(nearest, total.detach()) : nearest) == x;
}

Tensor CountRange::log_mass(const Tensor& x, const std::function<Tensor(const Tensor&)>& formula) const {
  const Tensor inside = contains(x);
  if (surely(inside)) return formula(x);
  return at::where(inside, formula(at::where(inside, x, first)), log_impossible(x));
}

Tensor CountRange::log_tail(const Tensor& x, TailSide side, const std::function<Tensor(const Tensor&)>& formula) const {
  const Tensor k = x.detach().floor();
  const Tensor before = k < first;
  const Tensor after = total.defined() ? k >= total : k >= last;
  const Tensor inside = formula(at::where(before.logical_or(after), first, k));
  const bool is_below = side == TailSide::kBelow;
  return at::where(is_below ? before : after, -kInfinity, at::where(is_below ? after : before, 0, inside));
}

void require_count(std::string_view owner, std::string_view name, const Tensor& value) {
  require_all(CountRange().contains(value), owner, name, value, "it must be a whole number, and not negative");
}

Tensor count_quantile(const Family& family, const Tensor& probability) {
  const at::NoGradGuard no_grad;
  const Support range = family.support();
  const Tensor p = probability.expand(at::infer_size(probability.sizes(), family.batch_shape()));
  // Each half is found in its own tail. The slack keeps quantile(cdf(k)) at k in spite of rounding.
  const double eps = epsilon_of(p);
  const Tensor is_upper = p > 0.5;
  const Tensor exact = at::where(is_upper, 1 - p + eps, p).log();
  const Tensor slack = 4 * eps * (1 - exact);
  const bool only_upper = replay::is_done(is_upper);
  const bool only_lower = replay::is_done(p <= 0.5);
  const auto reaches = [&](const Tensor& k) {
    const Tensor lower = only_upper ? is_upper : family.log_cdf(k) >= exact - slack;
    return only_lower ? lower : at::where(is_upper, family.log_survival(k) <= exact + slack, lower);
  };
  Tensor high = at::zeros_like(p) + range.low.to(p.options());
  Tensor low = high - 1;
  for (int power = 0; power < std::numeric_limits<double>::max_exponent; ++power) {
    const Tensor reached = reaches(high);
    if (replay::is_done(reached)) break;
    low = at::where(reached, low, high);
    high = at::where(reached, high, high + std::ldexp(1.0, power));
  }
  for (;;) {
    const Tensor middle = (0.5 * low + 0.5 * high).floor();
    const Tensor is_open = (middle > low).logical_and(middle < high);
    if (replay::is_done(is_open.logical_not())) break;
    const Tensor reached = reaches(middle);
    high = at::where(is_open.logical_and(reached), middle, high);
    low = at::where(is_open.logical_and(reached.logical_not()), middle, low);
  }
  const Tensor end = range.high.defined() ? range.high.to(p.options()) : at::full_like(p, kInfinity);
  // Where no mass is left at all, the distribution ends before its family's range does.
  return at::where((p == 1).logical_and(family.log_survival(high) > -kInfinity), end, high);
}

Tensor count_expectation(const Family& family, const std::function<Tensor(const Tensor&, const Tensor&)>& term) {
  constexpr double kNegligible = -45;
  constexpr int64_t kMostElements = 1 << 20;
  const Tensor centre = family.mean().detach().floor();
  Tensor total = at::zeros_like(centre);
  for (int64_t done = 0, block = 16;;) {
    const Tensor steps = math::unsqueeze_back(at::arange(done, done + block, centre.options()), centre.dim());
    const Tensor k = at::cat({centre - steps, centre + 1 + steps});
    const Tensor log_p = family.log_prob(k);
    const Tensor is_impossible = log_p == -kInfinity;
    total = total + (log_p.exp() * at::where(is_impossible, 0, term(k, log_p))).sum(0);
    done += block;
    if (block * centre.numel() < kMostElements) block *= 2;
    const at::NoGradGuard no_grad;
    const Tensor rest = at::maximum(family.log_cdf(centre - done), family.log_survival(centre + done));
    if (replay::is_done((rest > kNegligible).logical_not())) return total;
  }
}

}  // namespace credence::dist
