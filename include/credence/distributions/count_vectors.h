#pragma once

#include <credence/distributions/counting.h>

namespace credence::dist {

/// formula(x) where the last dimension of x holds counts that sum to `total`, and -inf elsewhere.
inline Tensor log_mass_of_counts(const Tensor& x, const Tensor& total,
                                 const std::function<Tensor(const Tensor&)>& formula) {
  const Tensor is_count = CountRange().contains(x);
  const Tensor has_total = x.detach().sum(-1) == total;
  if (surely(is_count) && surely(has_total)) return formula(x);
  return at::where(is_count.all(-1).logical_and(has_total), formula(at::where(is_count, x, 0)), log_impossible(x, 1));
}

/// log(total! / (x1! x2! ...)).
inline Tensor log_arrangements(const Tensor& total, const Tensor& x) {
  return (total + 1).lgamma() - (x + 1).lgamma().sum(-1);
}

/// The covariance of one one-hot draw: diag(p) - p p'.
inline Tensor one_hot_covariance(const Tensor& probs) {
  return at::diag_embed(probs) - probs.unsqueeze(-1) * probs.unsqueeze(-2);
}

/// The log odds of each category against all the others.
inline Tensor marginal_logits(const Tensor& logits) {
  // Only the likeliest category can be so near 1 that the rest must be summed instead of subtracted.
  const Tensor log_p = logits.log_softmax(-1);
  const Tensor is_top = at::arange(logits.sizes().back(), logits.device()) == logits.argmax(-1, /*keepdim=*/true);
  const Tensor rest = at::where(is_top, -kInfinity, log_p);
  return log_p - at::where(is_top, math::log_sum_exp(rest, -1).unsqueeze(-1), at::log1p(-rest.exp()));
}

inline Support counts_summing_to(const Tensor& total) {
  return {"counts with a fixed sum", std::nullopt, Operand(0).tensor(), total.unsqueeze(-1), true};
}

}  // namespace credence::dist
