#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/kernels/stationary.h>
#include <credence/math/clustering.h>
#include <credence/math/linear_algebra.h>
#include <credence/parameters/modules.h>

#include <cmath>

namespace credence::kernels {
namespace {

/// sqrt(scale r^2). Points closer than rounding can tell coincide, and there the gradient is zero.
Tensor distance(const Tensor& squared_distance, double scale) {
  const double resolution = squared_distance.scalar_type() == at::kDouble ? 1e-16 : 1e-10;
  return at::where(squared_distance <= resolution, 0, (squared_distance.clamp_min(resolution) * scale).sqrt());
}

}  // namespace

Stationary::Stationary(StationaryOptions options) : options(std::move(options)) {
  for (const double value : this->options.lengthscales()) require_positive("StationaryOptions", "a lengthscale", value);
  require_positive("StationaryOptions", "variance", this->options.variance().value_or(1));
}

void Stationary::declare_parameters() {
  lengthscales = declare("lengthscales", bijectors::Exp());
  variance = declare("variance", bijectors::Exp());
}

void Stationary::build(const Tensor& x, double function_variance) {
  const int64_t inputs = x.sizes().back();
  if (!lengthscales.is_initialized()) {
    // With sqrt(d), two typical points are as correlated in many dimensions as in one.
    lengthscales.initialize(options.lengthscales().empty()
                                ? math::column_spread(x) * std::sqrt(static_cast<double>(inputs))
                                : at::tensor(options.lengthscales(), at::kDouble).to(x.options()));
  }
  if (!variance.is_initialized()) {
    variance.initialize(at::scalar_tensor(options.variance().value_or(function_variance), x.options()));
  }
  const int64_t count = lengthscales.raw().numel();
  if (count != 1 && count != inputs) {
    refuse("{}: it has {} lengthscales, but the input has {} columns; it needs one for each, or one for all",
           type_name(module()), count, inputs);
  }
}

Tensor Stationary::matrix(const Tensor& a, const Tensor& b) {
  if (a.dim() != 2 || b.dim() != 2 || a.sizes().back() != b.sizes().back()) {
    refuse("{}: a has shape {} and b {}; they must be [n, d] and [m, d]", type_name(module()), a.sizes(), b.sizes());
  }
  build(a, 1);
  const Tensor scale = lengthscales.value().reciprocal();
  const Tensor left = a * scale;
  return variance.value() * profile(math::squared_distances(left, a.is_same(b) ? left : b * scale));
}

Tensor Stationary::diagonal(const Tensor& x) {
  build(x, 1);
  return variance.value();
}

SquaredExponentialImpl::SquaredExponentialImpl(StationaryOptions options) : Profiled(std::move(options)) {}
Matern12Impl::Matern12Impl(StationaryOptions options) : Profiled(std::move(options)) {}
Matern32Impl::Matern32Impl(StationaryOptions options) : Profiled(std::move(options)) {}
Matern52Impl::Matern52Impl(StationaryOptions options) : Profiled(std::move(options)) {}

Tensor SquaredExponentialImpl::profile(const Tensor& squared_distance) const { return (squared_distance * -0.5).exp(); }

Tensor Matern12Impl::profile(const Tensor& squared_distance) const { return (-distance(squared_distance, 1)).exp(); }

Tensor Matern32Impl::profile(const Tensor& squared_distance) const {
  const Tensor s = distance(squared_distance, 3);
  return (1 + s) * (-s).exp();
}

Tensor Matern52Impl::profile(const Tensor& squared_distance) const {
  const Tensor s = distance(squared_distance, 5);
  return (1 + s + squared_distance * (5.0 / 3)) * (-s).exp();
}

}  // namespace credence::kernels
