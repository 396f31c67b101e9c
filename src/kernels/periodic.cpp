#include <credence/bijectors/chain.h>
#include <credence/kernels/periodic.h>

#include <algorithm>
#include <cmath>

#include "kernels/periodogram.h"
#include "kernels/pieces.h"

namespace credence::kernels {
namespace {

/// Over 100 cycles, a step of 1% in the period moves the last cycle by a whole one. So periods take steps that are a
/// hundredth of other parameters'.
constexpr double kPeriodPace = 0.01;

Bijector slow_exp() { return bijectors::Chain({bijectors::Exp(), bijectors::Scale(kPeriodPace)}); }

/// `map` of a and of b, both measured from the middle of a. Far from there, angles would lose their digits.
template <class Map>
std::pair<Tensor, Tensor> from_middle(const Tensor& a, const Tensor& b, const Map& map) {
  const Tensor middle = a.detach().mean(-2, true);
  const Tensor left = map(a - middle);
  return {left, a.is_same(b) ? left : map(b - middle)};
}

}  // namespace

PeriodicImpl::PeriodicImpl(PeriodicOptions given) : options(std::move(given)) {
  check_positive("Periodic", "a period", options.period());
  if (options.base_kernel() == nullptr) options.base_kernel(SquaredExponential());
  const auto& of_base = options.base_kernel()->active_dims();
  require(options.active_dims().empty() || of_base.empty(),
          "Periodic: active_dims is {}, and the base kernel's is {}; give only one of them", options.active_dims(),
          of_base);
  PeriodicImpl::reset();
}

PeriodicImpl::PeriodicImpl(const Shared<Stationary>& base_kernel)
    : PeriodicImpl(PeriodicOptions().base_kernel(base_kernel)) {}

void PeriodicImpl::reset() {
  options.base_kernel(adopt<Stationary>("base_kernel", options.base_kernel()));
  period = declare("period", slow_exp());
}

const std::vector<int64_t>& PeriodicImpl::active_dims() const {
  return options.active_dims().empty() ? options.base_kernel()->active_dims() : options.active_dims();
}

bool PeriodicImpl::has_values() const { return is_built() && options.base_kernel()->has_values(); }

void PeriodicImpl::initialize_from_targets(const Tensor& rows, const Tensor& targets) {
  if (!period.is_initialized() && options.period().empty()) period.initialize(strongest_periods(rows, targets));
}

void PeriodicImpl::initialize(const Tensor& rows, double function_variance) {
  if (!period.is_initialized()) start(period, options.period(), long_periods(rows));
  // The base sees circles of radius 1/2, whatever the data's units.
  const Tensor radius = at::full({1, rows.size(1)}, 0.5, rows.options());
  options.base_kernel()->initialize(at::cat({radius, -radius}), function_variance);
}

void PeriodicImpl::check_columns(int64_t columns) const {
  check_per_column(period, columns);
  options.base_kernel()->check_columns(columns);
}

// This takes a sine for each point, where the formula as it stands would take one for each pair.
Tensor PeriodicImpl::on_circles(const Tensor& x) const {
  const Tensor angles = x * (2 * std::numbers::pi / period.value());
  const Tensor radius = 0.5 / options.base_kernel()->lengthscales.value();
  return at::cat({radius * angles.cos(), radius * angles.sin()}, -1);
}

Tensor PeriodicImpl::covariances(const Tensor& a, const Tensor& b) const {
  const auto [left, right] = from_middle(a, b, [&](const Tensor& x) { return on_circles(x); });
  return options.base_kernel()->scaled_covariances(left, right);
}

Tensor PeriodicImpl::variances(const Tensor& x) const { return options.base_kernel()->variances(x); }

int64_t PeriodicImpl::noise_count(int64_t columns) const { return options.base_kernel()->noise_count(2 * columns); }

Tensor PeriodicImpl::random_features(const Tensor& x, const Tensor& noise) const {
  return options.base_kernel()->scaled_features(on_circles(x), noise);
}

CosineImpl::CosineImpl(StationaryOptions given) : options(std::move(given)) {
  for (const double value : options.lengthscales()) {
    require(std::isfinite(value) && value != 0, "Cosine: a lengthscale is {}; it must be finite and not zero", value);
  }
  check_positive("Cosine", "variance", options.variance());
  CosineImpl::reset();
}

void CosineImpl::reset() {
  const bool is_signed = std::ranges::any_of(options.lengthscales(), [](double value) { return value < 0; });
  lengthscales = declare("lengthscales", is_signed ? Bijector(bijectors::Scale(kPeriodPace)) : slow_exp());
  variance = declare("variance", bijectors::Exp());
}

void CosineImpl::initialize_from_targets(const Tensor& rows, const Tensor& targets) {
  if (lengthscales.is_initialized() || !options.lengthscales().empty()) return;
  lengthscales.initialize(strongest_periods(rows, targets));
}

void CosineImpl::initialize(const Tensor& rows, double function_variance) {
  if (!lengthscales.is_initialized()) start(lengthscales, options.lengthscales(), long_periods(rows));
  start(variance, options.variance().value_or(function_variance), rows);
}

void CosineImpl::check_columns(int64_t columns) const { check_per_column(lengthscales, columns); }

Tensor CosineImpl::angle(const Tensor& x) const {
  return (x * (2 * std::numbers::pi / lengthscales.value())).sum(-1, true);
}

Tensor CosineImpl::covariances(const Tensor& a, const Tensor& b) const {
  // cos(s - t) as a product of rank 2 stays positive semi-definite however large the angles are.
  const auto [left, right] = from_middle(a, b, [&](const Tensor& x) {
    const Tensor angles = angle(x);
    return at::cat({angles.cos(), angles.sin()}, -1);
  });
  return (variance.value() * left).matmul(right.mT());
}

Tensor CosineImpl::variances(const Tensor& /*x*/) const { return variance.value(); }

int64_t CosineImpl::noise_count(int64_t /*columns*/) const { return 1; }

Tensor CosineImpl::random_features(const Tensor& x, const Tensor& noise) const {
  return waves(angle(x), variance.value(), noise);
}

}  // namespace credence::kernels
