#include <credence/distributions/logit_normal.h>
#include <credence/math/fixed_rules.h>
#include <credence/math/normal_integrals.h>
#include <credence/replay/primitives.h>

namespace credence::dist {
namespace {

/// E h(Y) for Y ~ Normal(loc, scale), where h bends near zero as the sigmoid does.
Tensor logit_normal_mean(const math::Integrand& h, const Tensor& loc, const Tensor& scale,
                         std::vector<Tensor> arguments = {}) {
  // One even rule, which a replay can follow, resolves the bend to 1e-10 up to this scale.
  if (!replay::surely_between(scale, 0, 15)) return math::normal_mean(h, loc, scale, arguments);
  const auto [z, step] = math::even_rule(-10, 10, 401, loc.options());
  for (Tensor& argument : arguments) argument = argument.unsqueeze(-1);
  const Tensor weights = step * (-0.5 * (z * z + math::kLogTwoPi)).exp();
  return (weights * h(loc.unsqueeze(-1) + scale.unsqueeze(-1) * z, arguments)).sum(-1);
}

Tensor mean_of_sigmoid(const Tensor& loc, const Tensor& scale) {
  return logit_normal_mean([](const Tensor& y, const auto&) { return y.sigmoid(); }, loc, scale);
}

}  // namespace

Tensor LogitNormal::mean() const { return mean_of_sigmoid(loc(), scale()); }

Tensor LogitNormal::variance() const {
  // 1 - X has the same variance, and values near zero have more digits than those near one.
  const Tensor low = at::where(loc() > 0, -loc(), loc());
  const auto square = [](const Tensor& y, const std::vector<Tensor>& mean) { return (y.sigmoid() - mean[0]).square(); };
  return logit_normal_mean(square, low, scale(), {mean_of_sigmoid(low, scale())});
}

Tensor LogitNormal::entropy() const {
  const auto log_slope = [](const Tensor& y, const auto&) { return y - 2 * math::softplus(y); };
  return normal().entropy() + logit_normal_mean(log_slope, loc(), scale());
}

}  // namespace credence::dist
