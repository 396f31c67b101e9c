#pragma once

#include <credence/credence.h>

namespace credence::examples {

inline constexpr int64_t kComponents = 10;

/// A mixture of Gaussians in the plane, for standardised data. The example and the benchmark share it.
inline Joint mixture_model(int64_t rows) {
  return Joint([rows](Trace& t) {
    const Tensor ones = torch::ones({kComponents}, torch::kDouble);
    const Tensor weights = t.sample("weights", dist::Dirichlet(ones / kComponents));
    const Tensor loc = t.sample("loc", dist::Sample(dist::Normal(0.0, 1.0), {kComponents, 2}));
    const Tensor scale = t.sample("scale", dist::Sample(dist::HalfNormal(2.0), {kComponents, 2}));
    const Tensor correlation = t.sample("correlation_tril", dist::CholeskyLKJ(2, ones));
    const Tensor scale_tril = t.deterministic("scale_tril", scale.unsqueeze(-1) * correlation);
    const dist::MixtureSameFamily mixture(dist::Categorical::from_probs(weights),
                                          dist::MultivariateNormalTriL(loc, scale_tril));
    t.sample("y", dist::Sample(mixture, {rows}));
  });
}

}  // namespace credence::examples
