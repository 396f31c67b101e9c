#include <ATen/ATen.h>
#include <credence/bijectors/chain.h>
#include <credence/bijectors/elementwise.h>
#include <credence/bijectors/scalar_maps.h>
#include <credence/core/error.h>
#include <credence/distributions/truncated.h>

#include <cmath>

#include "sts/assembly.h"

namespace credence::sts {
namespace {

/// A scale's prior, with typical sinh(softplus(z) / stretch) as the map from the coordinate z of inference.
///
/// The likelihood is flat near zero, so the posterior of a log scale is often a narrow peak beside a wide shelf, and no
/// step size suits both. This map is linear from typical / stretch to typical, and exponential outside.
class StretchedScale final : public Family {
 public:
  StretchedScale(Distribution prior, const Tensor& typical, double stretch)
      : Family(prior.batch_shape(), prior.event_shape(), prior.parameters()),
        prior_(std::move(prior)),
        support_(prior_.support()) {
    support_.bijector =
        bijectors::Chain({bijectors::Scale(typical), bijectors::Sinh(),
                          bijectors::Scale(at::full_like(typical, 1 / stretch)), bijectors::Softplus()});
  }

  [[nodiscard]] std::string name() const override { return prior_.name(); }
  [[nodiscard]] Support support() const override { return support_; }
  [[nodiscard]] Distribution map_batch(const BatchMap& map) const override { return prior_.map_batch(map); }

 private:
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return prior_.sample(shape, generator);
  }
  [[nodiscard]] Tensor log_density(const Tensor& value) const override { return prior_.log_prob(value); }

  Distribution prior_;
  Support support_;
};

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
  // The longer the series, the smaller the scales that it tells from zero.
  constexpr double kMostStretch = 15;
  const double stretch = std::min(std::sqrt(static_cast<double>(series_.size(0))), kMostStretch);
  Values held;
  Values start;
  for (const auto& [name, unknown] : unknowns_of(*this, series_, regressors_)) {
    if (unknown.role == Unknown::Role::kUnit) {
      held.set(name, unknown.start);
    } else if (!unknown.parameter.trainable()) {
      held.set(name, unknown.parameter.value().detach().to(wide).clone());
    } else {
      Distribution prior = prior_for(name, unknown);
      if (unknown.role == Unknown::Role::kScale && !unknown.parameter.prior())
        prior = StretchedScale(prior, unknown.start, stretch);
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
