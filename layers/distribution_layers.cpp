#include <ATen/ATen.h>
#include <credence/bijectors/fill_scale_tril.h>
#include <credence/core/error.h>
#include <credence/distributions/bernoulli.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/normal.h>
#include <credence/layers/distribution_layers.h>
#include <credence/math/functions.h>
#include <credence/parameters/modules.h>
#include <credence/replay/primitives.h>

#include <algorithm>

namespace credence::layers {

DistributionLayer::DistributionLayer(EventOptions options) : options(std::move(options)) {
  const Shape& shape = this->options.event_shape();
  require(std::ranges::all_of(shape, [](int64_t size) { return size > 0; }),
          "EventOptions: event_shape is {}; every size must be positive", shape);
}

int64_t DistributionLayer::event_size() const { return c10::multiply_integers(options.event_shape()); }

Tensor DistributionLayer::event_block(const Tensor& x, int64_t block) const {
  Tensor flat = as_real(x.sizes().back() == event_size() ? x : x.narrow(-1, block * event_size(), event_size()));
  if (options.event_shape().size() == 1) return flat;
  return options.event_shape().empty() ? flat.squeeze(-1) : flat.unflatten(-1, options.event_shape());
}

Distribution DistributionLayer::independent(Distribution base) const {
  return dist::Independent(std::move(base), std::ssize(options.event_shape()));
}

std::string DistributionLayer::describe() const { return fmt::format("event_shape={}", options.event_shape()); }

IndependentNormalImpl::IndependentNormalImpl(const EventOptions& options) : BuiltIn(options) {}

Distribution IndependentNormalImpl::forward(const Tensor& x) {
  check_width(x, params_size(event_size()));
  // The floor keeps the density and its gradient finite in float32 when softplus underflows.
  return independent(dist::Normal(event_block(x, 0), math::softplus(event_block(x, 1)) + 1e-6, Validate::kNo));
}

IndependentBernoulliImpl::IndependentBernoulliImpl(const EventOptions& options) : BuiltIn(options) {}

Distribution IndependentBernoulliImpl::forward(const Tensor& x) {
  check_width(x, params_size(event_size()));
  const Tensor logits = event_block(x, 0);
  const auto cross_entropy = [logits, rank = std::ssize(options.event_shape())](const Tensor& targets) {
    return -math::sum_last(math::softplus(logits) - targets * logits, rank);
  };
  return independent(dist::Bernoulli(logits, Validate::kNo)).annotated({.expected_log_prob = cross_entropy});
}

void IndependentBernoulliImpl::check_targets(const Tensor& targets) const {
  if (replay::surely_between(targets, std::nextafter(0.0, -1.0), std::nextafter(1.0, 2.0))) return;
  require_all((targets >= 0).logical_and(targets <= 1), "IndependentBernoulli", "y", targets,
              "targets must lie in [0, 1]");
}

MultivariateNormalTriLImpl::MultivariateNormalTriLImpl(int64_t event_size) : BuiltIn(event_size) {}

Distribution MultivariateNormalTriLImpl::forward(const Tensor& x) {
  check_width(x, params_size(event_size()));
  const Tensor scale = bijectors::FillScaleTriL().forward(as_real(x).slice(-1, event_size()));
  return dist::MultivariateNormalTriL(event_block(x, 0), scale, Validate::kNo);
}

}  // namespace credence::layers
