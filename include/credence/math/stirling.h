#pragma once

#include <credence/core/tensor.h>

// The log density of a count or a concentration n is a small difference of terms near n log n. These forms take the
// large terms out by Stirling's series, so they keep their digits at any n. All broadcast.
namespace credence::math {

/// Whether every n is surely small enough for the plain form, which is several times quicker. That then errs by at
/// most about 3e-4 in float32, and 1e-8 in float64. Give the `value` at which a distribution of plain numbers is taken,
/// since that sets the dtype.
bool is_modest(const Tensor& n, const Tensor& value = {});

/// k log(mean) - mean - log k!, for any real k >= 0. `log_mean` must be finite where k is zero.
Tensor log_poisson(const Tensor& k, const Tensor& mean, const Tensor& log_mean);

/// log((j + k)! p^j (1 - p)^k / (j! k!)) for p = sigmoid(logits), and any real j, k >= 0.
Tensor log_binomial(const Tensor& j, const Tensor& k, const Tensor& logits);

/// The same for any number of counts, along the last dimension, from the logs of their probabilities.
Tensor log_multinomial(const Tensor& counts, const Tensor& log_probs);

/// log C(a + k - 1, k), for a > 0 and whole k >= 0.
Tensor log_multisets(const Tensor& a, const Tensor& k);

/// a log x - x - lgamma(a): the log density of log X, where X is Gamma(a, 1).
Tensor log_gamma_kernel(const Tensor& a, const Tensor& x, const Tensor& log_x);

/// The entropy of that log X. Those of the gamma, beta and Dirichlet families are made from it.
Tensor log_gamma_entropy(const Tensor& a);

/// a log x + b log(1 - x) - log B(a, b) at x = sigmoid(logit): the log density of the logit of a Beta(a, b) variable.
Tensor log_beta_kernel(const Tensor& a, const Tensor& b, const Tensor& logit);

/// The entropy of that logit.
Tensor logit_beta_entropy(const Tensor& a, const Tensor& b);

}  // namespace credence::math
