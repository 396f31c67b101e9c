#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/kernels/stationary.h>
#include <credence/math/clustering.h>
#include <credence/math/functions.h>
#include <credence/math/linear_algebra.h>
#include <credence/parameters/modules.h>

#include <cmath>

#include "kernels/pieces.h"

namespace credence::kernels {
namespace {

/// The spectrum of Matern nu is Student's t with 2 nu degrees of freedom, one for each column of the noise.
Tensor student_scale(const Tensor& noise) { return noise.square().mean(-1, true).clamp_min(1e-20).rsqrt(); }

}  // namespace

Stationary::Stationary(StationaryOptions options) : options(std::move(options)) {
  check_positive("StationaryOptions", "a lengthscale", this->options.lengthscales());
  check_positive("StationaryOptions", "variance", this->options.variance());
}

void Stationary::declare_parameters() {
  lengthscales = declare("lengthscales", bijectors::Exp());
  variance = declare("variance", bijectors::Exp());
}

void Stationary::initialize(const Tensor& rows, double function_variance) {
  if (!lengthscales.is_initialized()) {
    // With sqrt(d), two typical points are as correlated in many dimensions as in one.
    start(lengthscales, options.lengthscales(), math::column_spread(rows) * std::sqrt(rows.size(1)));
  }
  start(variance, options.variance().value_or(function_variance), rows);
}

Tensor Stationary::covariances(const Tensor& a, const Tensor& b) const {
  const Tensor scale = lengthscales.value().reciprocal();
  const Tensor left = a * scale;
  return scaled_covariances(left, a.is_same(b) ? left : b * scale);
}

Tensor Stationary::scaled_covariances(const Tensor& a, const Tensor& b) const {
  return variance.value() * profile(math::squared_distances(a, b));
}

int64_t Stationary::mixing_width() const {
  refuse("{}: this kernel has no random features; for those it must override mixing_width() and mixing()",
         type_name(module()));
}

Tensor Stationary::random_features(const Tensor& x, const Tensor& noise) const {
  return scaled_features(x / lengthscales.value(), noise);
}

Tensor Stationary::scaled_features(const Tensor& x, const Tensor& noise) const {
  const int64_t columns = x.sizes().back();
  const auto [scale, weight] = mixing(noise.narrow(-1, columns + 1, mixing_width()));
  const Tensor directions = noise.narrow(-1, 0, columns);
  return waves(x.matmul((scale.defined() ? directions * scale : directions).mT()),
               weight.defined() ? variance.value() * weight.mT() : variance.value(), noise.narrow(-1, columns, 1));
}

SquaredExponentialImpl::SquaredExponentialImpl(StationaryOptions options) : Profiled(std::move(options)) {}
Matern12Impl::Matern12Impl(StationaryOptions options) : Profiled(std::move(options)) {}
Matern32Impl::Matern32Impl(StationaryOptions options) : Profiled(std::move(options)) {}
Matern52Impl::Matern52Impl(StationaryOptions options) : Profiled(std::move(options)) {}
ExponentialImpl::ExponentialImpl(StationaryOptions options) : Profiled(std::move(options)) {}

Tensor SquaredExponentialImpl::profile(const Tensor& squared_distance) const { return (squared_distance * -0.5).exp(); }

Tensor Matern12Impl::profile(const Tensor& squared_distance) const { return (-distance(squared_distance)).exp(); }

Tensor Matern32Impl::profile(const Tensor& squared_distance) const {
  const Tensor s = floored_distance(squared_distance, 3);
  return (1 + s) * (-s).exp();
}

Tensor Matern52Impl::profile(const Tensor& squared_distance) const {
  const Tensor s = floored_distance(squared_distance, 5);
  return (1 + s).add(squared_distance, 5.0 / 3) * (-s).exp();
}

Tensor ExponentialImpl::profile(const Tensor& squared_distance) const {
  return (-distance(squared_distance, 0.25)).exp();
}

Stationary::Mixing Matern12Impl::mixing(const Tensor& noise) const { return {student_scale(noise), {}}; }
Stationary::Mixing Matern32Impl::mixing(const Tensor& noise) const { return {student_scale(noise), {}}; }
Stationary::Mixing Matern52Impl::mixing(const Tensor& noise) const { return {student_scale(noise), {}}; }
Stationary::Mixing ExponentialImpl::mixing(const Tensor& noise) const { return {0.5 * student_scale(noise), {}}; }

RationalQuadraticImpl::RationalQuadraticImpl(StationaryOptions options, double first_alpha)
    : BuiltIn(std::move(options)), first_alpha_(first_alpha) {
  require_positive("RationalQuadratic", "alpha", first_alpha);
  RationalQuadraticImpl::reset();
}

void RationalQuadraticImpl::reset() {
  declare_parameters();
  alpha = declare("alpha", bijectors::Exp());
}

void RationalQuadraticImpl::initialize(const Tensor& rows, double function_variance) {
  Stationary::initialize(rows, function_variance);
  start(alpha, first_alpha_, rows);
}

Tensor RationalQuadraticImpl::profile(const Tensor& squared_distance) const {
  const Tensor shape = alpha.value();
  return (-shape * (squared_distance * (0.5 / shape)).log1p()).exp();
}

// s^2 is Gamma(alpha, rate alpha), which is Gamma(alpha + 1) U^(1 / alpha) / alpha. With d = alpha + 2 / 3, the cube
// d (1 + z / sqrt(9 d))^3 is nearly Gamma(alpha + 1). The weight, a ratio of densities near 1, makes that exact.
Stationary::Mixing RationalQuadraticImpl::mixing(const Tensor& noise) const {
  const Tensor shape = alpha.value().to(at::kDouble);  // the weight's terms cancel
  const Tensor z = noise.narrow(-1, 0, 1).to(at::kDouble);
  const Tensor log_uniform = -0.5 * noise.narrow(-1, 1, 2).square().sum(-1, true);
  const Tensor d = shape + 2.0 / 3;
  const Tensor log_gamma = d.log() + 3 * (1 + z * (9 * d).rsqrt()).clamp_min(1e-6).log();
  const Tensor log_weight =
      d * log_gamma - log_gamma.exp() - d.log() / 6 - (shape + 1).lgamma() + 0.5 * (z.square() + math::kLogTwoPi);
  return {(0.5 * (log_gamma + log_uniform / shape - shape.log())).exp().type_as(noise),
          log_weight.clamp_min(-30).exp().type_as(noise)};
}

}  // namespace credence::kernels
