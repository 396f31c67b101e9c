#include <credence/kernels/constant.h>

#include "kernels/pieces.h"

namespace credence::kernels {
namespace {

/// [..., n, m] for a [..., n, d] and b [..., m, e].
Tensor ones_between(const Tensor& a, const Tensor& b) {
  return at::ones_like(a.narrow(-1, 0, 1)) * at::ones_like(b.narrow(-1, 0, 1)).mT();
}

}  // namespace

Flat::Flat(VarianceOptions given) : options(given) {
  check_positive("VarianceOptions", "variance", options.variance());
}

const std::vector<int64_t>& Flat::active_dims() const {
  static const std::vector<int64_t> kAll;
  return kAll;
}

void Flat::declare_parameters() { variance = declare("variance", bijectors::Exp()); }

void Flat::initialize(const Tensor& rows, double function_variance) {
  start(variance, options.variance().value_or(function_variance), rows);
}

Tensor Flat::variances(const Tensor& /*x*/) const { return variance.value(); }

ConstantImpl::ConstantImpl(VarianceOptions given) : BuiltIn(given) { declare_parameters(); }

Tensor ConstantImpl::covariances(const Tensor& a, const Tensor& b) const {
  return variance.value() * ones_between(a, b);
}

int64_t ConstantImpl::noise_count(int64_t /*columns*/) const { return 1; }

Tensor ConstantImpl::random_features(const Tensor& x, const Tensor& noise) const {
  return at::ones_like(x.narrow(-1, 0, 1)) * (variance.value().sqrt() * signs(noise).mT());
}

WhiteImpl::WhiteImpl(VarianceOptions given) : BuiltIn(given) { declare_parameters(); }

Tensor WhiteImpl::covariances(const Tensor& a, const Tensor& b) const {
  const Tensor ones = ones_between(a, b);
  return a.is_same(b) ? variance.value() * ones.tril().triu() : at::zeros_like(ones);
}

// It is not read, but gives the features their shape.
int64_t WhiteImpl::noise_count(int64_t /*columns*/) const { return 1; }

Tensor WhiteImpl::random_features(const Tensor& x, const Tensor& noise) const {
  return at::zeros_like(ones_between(x, noise));
}

}  // namespace credence::kernels
