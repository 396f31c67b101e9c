#pragma once

#include "mixtures/problem.h"

namespace credence::em {

/// A Dirichlet over the weights and a normal-inverse-Wishart for each component, shaped as in normals.h.
struct Conjugate {
  Tensor concentration;
  Tensor loc;
  Tensor mean_precision;
  Tensor df;
  Tensor scale;
  Tensor root;  ///< of the scale
  /// A variance that each row has in the constant columns, if there are any. Without it they would favour few
  /// components.
  Tensor jitter{};

  /// Checks what is given, and takes the rest from the data.
  static Conjugate prior(const Problem& problem, const GaussianMixturePrior& given);

  /// This prior's posterior.
  [[nodiscard]] Conjugate given(const Statistics& statistics) const;
  /// The log integral of the unnormalised density, but for terms that cancel between prior and posterior.
  [[nodiscard]] double log_normalizer() const;
  /// At the means of the weights, the means and the precisions.
  [[nodiscard]] Normals mean() const;
  /// Those whose score of a row x is E[log weight + log Normal(x)].
  [[nodiscard]] Normals expected_scores() const;
};

}  // namespace credence::em
