#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/truncated.h>

#include "sts/assembly.h"

namespace credence::sts {
namespace {

/// The parameter's own prior, cut down to the values that it may take, or else the default.
Distribution prior_for(const std::string& name, const Unknown& unknown) {
  const auto& given = unknown.parameter.prior();
  if (!given) {
    require(unknown.default_prior.has_value(), "Sum.posterior: {} has no prior; give it one, or freeze it", name);
    return unknown.default_prior.value();
  }
  Distribution prior = given->to(unknown.start.options());
  const at::IntArrayRef shape = unknown.start.sizes();
  require(broadcast_shapes(concatenate(prior.batch_shape(), prior.event_shape()), shape) == shape.vec(),
          "Sum.posterior: the prior of {} is {}, whose draws must broadcast to its shape {}", name, prior, shape);
  if (unknown.role != Unknown::Role::kReal) {
    const bool is_correlation = unknown.role == Unknown::Role::kCorrelation;
    const double low = is_correlation ? -1 : 0;
    const double high = is_correlation ? 1 : dist::kInfinity;
    const Support support = prior.support();
    const bool is_inside = support.low.defined() && support.low.min().item<double>() >= low &&
                           (support.high.defined() ? support.high.max().item<double>() : dist::kInfinity) <= high;
    if (!is_inside) prior = dist::Truncated(prior, low, high);
  }
  return prior.expand(shape.slice(0, shape.size() - prior.event_shape().size()).vec());
}

}  // namespace

Posterior SumImpl::posterior() const {
  require_series(*this, "posterior");
  const at::TensorOptions wide = at::kDouble;
  std::vector<std::pair<std::string, Distribution>> priors;
  Values held;
  Values start;
  for (const auto& [name, unknown] : unknowns_of(*this, series_, regressors_)) {
    if (unknown.role == Unknown::Role::kUnit) {
      held.set(name, unknown.start);
    } else if (!unknown.parameter.trainable()) {
      held.set(name, unknown.parameter.value().detach().to(wide).clone());
    } else {
      const Distribution prior = prior_for(name, unknown);
      priors.emplace_back(name, prior);
      // A start outside the user's prior is left for inference to choose.
      if (prior.log_prob(unknown.start).isfinite().all().item<bool>()) start.set(name, unknown.start);
    }
  }
  require(!priors.empty(), "Sum.posterior: every parameter is frozen");
  const Joint joint([structure = Structure(*this), priors, held, wide, y = as_observations(series_.to(wide).clone()),
                     steps = steps_of(0, series_.size(0), regressors_.clone(), wide)](Trace& trace) {
    Values values;
    for (const auto& [name, prior] : priors) values.set(name, trace.sample(name, prior));
    for (const auto& [name, value] : held) values.set(name, trace.deterministic(name, value));
    for (const auto& [name, value] : structure.derived(values)) trace.deterministic(name, value);
    trace.factor("series", Assembly(structure, values, wide).over(steps).log_prob(y));
  });
  return joint.pin({}, start);
}

}  // namespace credence::sts
