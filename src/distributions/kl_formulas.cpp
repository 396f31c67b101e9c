#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/bernoulli.h>
#include <credence/distributions/categorical.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/kl.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/normal.h>
#include <credence/math/functions.h>
#include <credence/math/linear_algebra.h>

namespace credence::dist {
namespace {

Tensor normal_kl(const Normal& q, const Normal& p) {
  const Tensor ratio = q.scale() / p.scale();
  const Tensor offset = (q.loc() - p.loc()) / p.scale();
  return (offset * offset + ratio * ratio - 1) * 0.5 - ratio.log();
}

/// q (log q - log p), which is zero where q is.
Tensor relative_entropy(const Tensor& log_q, const Tensor& log_p) {
  const Tensor q = log_q.exp();
  return q * at::where(q > 0, log_q - log_p, 0);
}

Tensor bernoulli_kl(const Bernoulli& q, const Bernoulli& p) {
  return relative_entropy(-math::softplus(-q.logits()), -math::softplus(-p.logits())) +
         relative_entropy(-math::softplus(q.logits()), -math::softplus(p.logits()));
}

Tensor categorical_kl(const Categorical& q, const Categorical& p) {
  require(q.categories() == p.categories(), "kl_divergence: q has {} categories and p has {}; they must match",
          q.categories(), p.categories());
  return relative_entropy(q.log_probs(), p.log_probs()).sum(-1);
}

std::optional<Tensor> independent_kl(const Independent& q, const Independent& p) {
  const auto each = q.dims() == p.dims() ? closed_form_kl(q.base(), p.base()) : std::nullopt;
  return each ? std::optional(math::sum_last(*each, q.dims())) : std::nullopt;
}

/// From q's scale and the offset of its mean, both whitened by p's scale.
Tensor whitened_kl(const Tensor& scale, const Tensor& offset) {
  const auto size = static_cast<double>(offset.sizes().back());
  return (math::sum_last(scale * scale, 2) + (offset * offset).sum(-1) - size) * 0.5 - math::triangular_log_det(scale);
}

Tensor full_kl(const MultivariateNormalTriL& q, const MultivariateNormalTriL& p) {
  const auto both = unify("kl_divergence", {p.scale_tril(), q.scale_tril(), q.loc() - p.loc()});
  return whitened_kl(at::linalg_solve_triangular(both[0], both[1], false), math::solve_lower(both[0], both[2]));
}

std::optional<Tensor> full_to_diagonal_kl(const MultivariateNormalTriL& q, const Independent& p) {
  if (!p.base().is<Normal>()) return std::nullopt;
  const Tensor scale = p.stddev();
  return whitened_kl(q.scale_tril() / scale.unsqueeze(-1), (q.loc() - p.mean()) / scale);
}

std::optional<Tensor> diagonal_to_full_kl(const Independent& q, const MultivariateNormalTriL& p) {
  if (!q.base().is<Normal>()) return std::nullopt;
  return full_kl({q.mean(), at::diag_embed(q.stddev()), Validate::kNo}, p);
}

[[maybe_unused]] const bool kFormulasRegistered = [] {
  register_kl<Normal, Normal>(normal_kl);
  register_kl<Bernoulli, Bernoulli>(bernoulli_kl);
  register_kl<Categorical, Categorical>(categorical_kl);
  register_kl<Independent, Independent>(independent_kl);
  register_kl<MultivariateNormalTriL, MultivariateNormalTriL>(full_kl);
  register_kl<MultivariateNormalTriL, Independent>(full_to_diagonal_kl);
  register_kl<Independent, MultivariateNormalTriL>(diagonal_to_full_kl);
  return true;
}();

}  // namespace
}  // namespace credence::dist
