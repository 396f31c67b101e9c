#pragma once

#include <credence/core/tensor.h>

// Exact draws of counts, in a time that does not grow with the rate or the total. Each gives one draw for each element
// of `like`, in its dtype, and no gradient.
namespace credence::dist {

Tensor poisson_noise(const Tensor& rate, const Tensor& like, const Generator& generator);
Tensor binomial_noise(const Tensor& total, const Tensor& logits, const Tensor& like, const Generator& generator);
Tensor beta_binomial_noise(const Tensor& total, const Tensor& concentration1, const Tensor& concentration0,
                           const Tensor& like, const Generator& generator);
Tensor negative_binomial_noise(const Tensor& total, const Tensor& logits, const Tensor& like,
                               const Generator& generator);
Tensor geometric_noise(const Tensor& logits, const Tensor& like, const Generator& generator);
Tensor zipf_noise(const Tensor& power, const Tensor& like, const Generator& generator);
/// The result has the shape of `like`, and then the last dimension of the logits.
Tensor multinomial_noise(const Tensor& total, const Tensor& logits, const Tensor& like, const Generator& generator);

}  // namespace credence::dist
