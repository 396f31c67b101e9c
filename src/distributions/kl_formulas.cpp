#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/bernoulli.h>
#include <credence/distributions/categorical.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/kl.h>
#include <credence/distributions/normal.h>
#include <credence/math/functions.h>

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

[[maybe_unused]] const bool kFormulasRegistered = [] {
  register_kl<Normal, Normal>(normal_kl);
  register_kl<Bernoulli, Bernoulli>(bernoulli_kl);
  register_kl<Categorical, Categorical>(categorical_kl);
  register_kl<Independent, Independent>(independent_kl);
  return true;
}();

}  // namespace
}  // namespace credence::dist
