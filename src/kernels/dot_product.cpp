#include <credence/kernels/dot_product.h>
#include <credence/math/linear_algebra.h>

#include <cmath>

#include "kernels/pieces.h"

namespace credence::kernels {
namespace {

/// Weights with which each column adds an equal share to a mean |x|^2 of 1.
Tensor equal_shares(const Tensor& rows) {
  const Tensor size = rows.square().mean(0);
  return (at::where(size > 0, size, 1) * rows.size(1)).reciprocal();
}

Tensor weighted_products(const Tensor& a, const Tensor& b, const Parameter& weights) {
  return (a * weights.value()).matmul(b.mT());
}

Tensor weighted_squares(const Tensor& x, const Parameter& weights) { return (x.square() * weights.value()).sum(-1); }

/// Points [..., n, d + 1] whose plain products are the weighted ones plus the bias.
Tensor lifted(const Tensor& x, const Parameter& weights, const Parameter& bias) {
  return at::cat({x * weights.value().sqrt(), at::ones_like(x.narrow(-1, 0, 1)) * bias.value().sqrt()}, -1);
}

}  // namespace

LinearImpl::LinearImpl(LinearOptions given) : options(std::move(given)) {
  check_positive("kernels::Linear", "a variance", options.variance());
  LinearImpl::reset();
}

void LinearImpl::reset() { variance = declare("variance", bijectors::Exp()); }

void LinearImpl::initialize(const Tensor& rows, double function_variance) {
  start(variance, options.variance(), function_variance * equal_shares(rows));
}

void LinearImpl::check_columns(int64_t columns) const { check_per_column(variance, columns); }

Tensor LinearImpl::covariances(const Tensor& a, const Tensor& b) const { return weighted_products(a, b, variance); }

Tensor LinearImpl::variances(const Tensor& x) const { return weighted_squares(x, variance); }

int64_t LinearImpl::noise_count(int64_t columns) const { return columns; }

Tensor LinearImpl::random_features(const Tensor& x, const Tensor& noise) const {
  return x.matmul((signs(noise) * variance.value().sqrt()).mT());
}

PolynomialImpl::PolynomialImpl(PolynomialOptions given) : options(std::move(given)) {
  require(options.degree() > 0, "kernels::Polynomial: degree is {}; it must be positive", options.degree());
  check_positive("kernels::Polynomial", "a variance", options.variance());
  check_positive("kernels::Polynomial", "offset", options.offset());
  PolynomialImpl::reset();
}

void PolynomialImpl::reset() {
  variance = declare("variance", bijectors::Exp());
  offset = declare("offset", bijectors::Exp());
}

void PolynomialImpl::initialize(const Tensor& rows, double function_variance) {
  // The two terms start equal on average, at the size that gives the mean variance asked for.
  const Tensor shares = equal_shares(rows);
  const auto mean = ((rows.square() * shares).sum(1) + 1).to(at::kDouble).pow(options.degree()).mean().item<double>();
  const double size = std::pow(function_variance / mean, 1 / static_cast<double>(options.degree()));
  start(variance, options.variance(), size * shares);
  start(offset, options.offset().value_or(size), rows);
}

void PolynomialImpl::check_columns(int64_t columns) const { check_per_column(variance, columns); }

Tensor PolynomialImpl::covariances(const Tensor& a, const Tensor& b) const {
  return (weighted_products(a, b, variance) + offset.value()).pow(options.degree());
}

Tensor PolynomialImpl::variances(const Tensor& x) const {
  return (weighted_squares(x, variance) + offset.value()).pow(options.degree());
}

int64_t PolynomialImpl::noise_count(int64_t columns) const { return options.degree() * (columns + 1); }

Tensor PolynomialImpl::random_features(const Tensor& x, const Tensor& noise) const {
  const Tensor points = lifted(x, variance, offset);
  Tensor product;
  for (const Tensor& weights : signs(noise).split(points.sizes().back(), -1)) {
    const Tensor factor = points.matmul(weights.mT());
    product = product.defined() ? product * factor : factor;
  }
  return product;
}

std::string PolynomialImpl::describe() const {
  return describe_with(fmt::format("degree={}", options.degree()), Formula::describe());
}

ArcCosineImpl::ArcCosineImpl(ArcCosineOptions given) : options(std::move(given)) {
  require(options.order() >= 0 && options.order() <= 2, "ArcCosine: order is {}; it must be 0, 1 or 2",
          options.order());
  check_positive("ArcCosine", "variance", options.variance());
  check_positive("ArcCosine", "a weight variance", options.weight_variances());
  check_positive("ArcCosine", "bias_variance", options.bias_variance());
  ArcCosineImpl::reset();
}

void ArcCosineImpl::reset() {
  variance = declare("variance", bijectors::Exp());
  weight_variances = declare("weight_variances", bijectors::Exp());
  bias_variance = declare("bias_variance", bijectors::Exp());
}

void ArcCosineImpl::initialize(const Tensor& rows, double function_variance) {
  start(weight_variances, options.weight_variances(), equal_shares(rows));
  start(bias_variance, options.bias_variance(), rows);
  check_columns(rows.size(1));
  if (variance.is_initialized()) return;
  start(variance, options.variance().value_or(function_variance / growth(rows).mean().item<double>()), rows);
}

void ArcCosineImpl::check_columns(int64_t columns) const { check_per_column(weight_variances, columns); }

Tensor ArcCosineImpl::covariances(const Tensor& a, const Tensor& b) const {
  const auto length_and_direction = [&](const Tensor& x) {
    const Tensor points = lifted(x, weight_variances, bias_variance);
    const Tensor length = points.square().sum(-1, true).sqrt();
    return std::pair(length, points / length);
  };
  const auto left = length_and_direction(a);
  const auto right = a.is_same(b) ? left : length_and_direction(b);
  // The angle t comes from the chord between the directions: acos would lose half the digits of a small one.
  const Tensor squared_chord = math::squared_distances(left.second, right.second);
  const Tensor half_sine = distance(squared_chord, 0.25);
  const Tensor half_cosine = (1 - 0.25 * squared_chord).clamp_min(1e-12).sqrt();
  const Tensor rest = std::numbers::pi - 2 * (half_sine / half_cosine).atan();  // pi - t
  const Tensor scale = variance.value() * std::numbers::inv_pi;
  if (options.order() == 0) return scale * rest;
  const Tensor sine = 2 * half_sine * half_cosine;
  const Tensor cosine = 1 - 0.5 * squared_chord;
  const Tensor lengths = left.first * right.first.mT();
  if (options.order() == 1) return scale * lengths * (sine + rest * cosine);
  return scale * lengths.square() * (3 * sine * cosine + rest * (1 + 2 * cosine.square()));
}

Tensor ArcCosineImpl::growth(const Tensor& x) const {
  if (options.order() == 0) return at::ones({}, x.options());
  const Tensor squared_length = weighted_squares(x, weight_variances) + bias_variance.value();
  return options.order() == 1 ? squared_length : 3 * squared_length.square();
}

Tensor ArcCosineImpl::variances(const Tensor& x) const { return variance.value() * growth(x); }

int64_t ArcCosineImpl::noise_count(int64_t columns) const { return columns + 2; }

Tensor ArcCosineImpl::random_features(const Tensor& x, const Tensor& noise) const {
  const int64_t width = x.sizes().back() + 1;
  const Tensor input = lifted(x, weight_variances, bias_variance).matmul(noise.narrow(-1, 0, width).mT());
  const Tensor unit = options.order() == 0 ? (input > 0).type_as(input) : input.relu().pow(options.order());
  return unit * ((2 * variance.value()).sqrt() * signs(noise.narrow(-1, width, 1)).mT());
}

std::string ArcCosineImpl::describe() const {
  return describe_with(fmt::format("order={}", options.order()), Formula::describe());
}

}  // namespace credence::kernels
