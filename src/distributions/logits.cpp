#include <credence/distributions/logits.h>
#include <credence/distributions/parametric.h>
#include <credence/replay/primitives.h>

namespace credence::dist {

Tensor logits_from_probs(std::string_view owner, const Tensor& probs) {
  require_all((probs >= 0).logical_and(probs <= 1), owner, "probs", probs, "it must lie in [0, 1]");
  return probs.log() - at::log1p(-probs);
}

Tensor category_logits_from_probs(std::string_view owner, const Tensor& probs) {
  const Tensor p = unify(owner, {probs}).front();
  category_shape(owner, "probs", p);
  require_all((p >= 0).logical_and(p.isfinite()), owner, "probs", p, "it must be finite and not negative");
  require_positive(owner, "the sum of probs", p.sum(-1));
  return where_inside(p > 0, p, 1, [](const Tensor& positive) { return positive.log(); });
}

Shape category_shape(std::string_view owner, std::string_view name, const Tensor& parameter) {
  require(parameter.defined(), "{}: {} is an undefined tensor", owner, name);
  require(parameter.dim() > 0 && parameter.sizes().back() > 0,
          "{}: {} has shape {}; its last dimension must hold at least one category", owner, name, parameter.sizes());
  return {parameter.sizes().back()};
}

void require_logits(std::string_view owner, std::string_view name, const Tensor& logits) {
  if (replay::surely_between(logits, -kInfinity, kInfinity)) return;
  require_all(logits <= kInfinity, owner, name, logits, "it must be a number");
}

void require_category_logits(std::string_view owner, const Tensor& logits) {
  if (replay::surely_between(logits, -kInfinity, kInfinity)) return;
  const Tensor some_mass = logits.detach().amax(-1, /*keepdim=*/true) != -kInfinity;
  require_all((logits < kInfinity).logical_and(some_mass), owner, "logits", logits,
              "it must be finite, or -inf beside a finite one");
}

Tensor look_up(const Tensor& table, const Tensor& index) {
  const auto pair = at::broadcast_tensors({table, index.unsqueeze(-1)});
  return pair[0].gather(-1, pair[1].narrow(-1, 0, 1)).squeeze(-1);
}

}  // namespace credence::dist
