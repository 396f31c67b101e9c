#pragma once

#include <credence/core/tensor.h>

#include <functional>

// Means of functions of f ~ N(loc, scale), element by element and in float64. An even rule serves where it can be seen
// to have converged. Elsewhere panels crowd round the places where the function changes, however narrow or far off.
namespace credence::math {

/// An elementwise function. It gets f [nodes, n], and n elements of each argument.
using Integrand = std::function<Tensor(const Tensor& f, const std::vector<Tensor>& arguments)>;

/// E h(f), for an h that changes quickly only near f = 0. All the tensors broadcast.
Tensor normal_mean(const Integrand& h, const Tensor& loc, const Tensor& scale, const std::vector<Tensor>& arguments);

/// log E exp(log_h(f)), where log_h may also change quickly near the one peak of `guide`. If that is empty, it is
/// log_h itself.
Tensor log_normal_mean(const Integrand& log_h, const Integrand& guide, const Tensor& loc, const Tensor& scale,
                       const std::vector<Tensor>& arguments);

}  // namespace credence::math
