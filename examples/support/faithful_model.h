#pragma once

#include <credence/credence.h>

namespace credence::examples {

inline constexpr int64_t kComponents = 10;

/// A mixture of Gaussians in the plane, for standardised data. The example and the benchmark share it.
inline Joint mixture_model(int64_t rows, torch::Dtype dtype = torch::kDouble) {
  return Joint([rows, dtype](Trace& t) {
    const Tensor ones = torch::ones({kComponents}, dtype);
    const Tensor zeros = torch::zeros({kComponents, 2}, dtype);
    const Tensor weights = t.sample("weights", dist::Dirichlet(ones / kComponents));
    const Tensor loc = t.sample("loc", dist::Normal(zeros, 1));
    const Tensor scale = t.sample("scale", dist::HalfNormal(zeros + 2));
    const Tensor correlation = t.sample("correlation_tril", dist::CholeskyLKJ(2, ones));
    const Tensor scale_tril = t.deterministic("scale_tril", scale.unsqueeze(-1) * correlation);
    const dist::MixtureSameFamily mixture(dist::Categorical::from_probs(weights),
                                          dist::MultivariateNormalTriL(loc, scale_tril));
    t.sample("y", dist::Sample(mixture, {rows}));
  });
}

}  // namespace credence::examples
