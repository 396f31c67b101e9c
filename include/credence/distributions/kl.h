#pragma once

#include <credence/distributions/distribution.h>

namespace credence {

/// KL(q || p), with the shape that their batches broadcast to. Where no formula is registered for the pair, it is the
/// mean of log q - log p over `samples` draws from q.
Tensor kl_divergence(const Distribution& q, const Distribution& p, int64_t samples = 1000,
                     const Generator& generator = {});

/// KL(q || p) if a formula is registered for the pair.
std::optional<Tensor> closed_form_kl(const Distribution& q, const Distribution& p);

/// May decline a pair by giving nothing.
using KLFormula = std::function<std::optional<Tensor>(const Family& q, const Family& p)>;

void register_kl(const std::type_info& q, const std::type_info& p, KLFormula formula);

/// Registers, or replaces, the formula for a pair of exact types. It must depend on nothing but its arguments.
template <class Q, class P, class Formula>
void register_kl(Formula formula) {
  register_kl(typeid(Q), typeid(P), [formula](const Family& q, const Family& p) -> std::optional<Tensor> {
    return formula(static_cast<const Q&>(q), static_cast<const P&>(p));
  });
}

}  // namespace credence
