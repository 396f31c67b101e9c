#include "sts/forecast.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/mixture_same_family.h>
#include <credence/distributions/normal.h>

namespace credence::sts {
namespace {

/// With its first batch dimension mixed away, in equal shares.
Distribution mixed_over_first(const Distribution& each) {
  const int64_t draws = each.batch_shape().front();
  const int64_t last = std::ssize(each.batch_shape()) - 1;
  if (draws == 1) return each.map_batch([](const Tensor& t) { return t.squeeze(0); });
  return dist::MixtureSameFamily(dist::Categorical(at::zeros({draws}, each.options()), Validate::kNo),
                                 each.map_batch([&](const Tensor& t) { return t.movedim(0, last); }));
}

/// The paths of a batch of series, as one event with the steps first.
class Forecast final : public Family {
 public:
  /// `paths` has the event [steps, 1] for each series, and `marginals` the batch [steps, ...].
  Forecast(Distribution paths, Distribution marginals)
      : Family({}, marginals.batch_shape(), marginals.parameters()),
        paths_(std::move(paths)),
        marginals_(std::move(marginals)) {}

  [[nodiscard]] std::string name() const override { return "Forecast"; }
  [[nodiscard]] Support support() const override { return Support::real(); }
  [[nodiscard]] Tensor mean() const override { return marginals_.mean(); }
  [[nodiscard]] Tensor variance() const override { return marginals_.variance(); }
  [[nodiscard]] Distribution marginals() const override { return marginals_; }
  [[nodiscard]] Distribution map_batch(const BatchMap& /*map*/) const override { lacks("map_batch"); }

 private:
  [[nodiscard]] int64_t series_rank() const { return std::ssize(event_shape()) - 1; }

  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return paths_.sample(shape, generator).squeeze(-1).movedim(-1, -1 - series_rank()).to(options());
  }
  [[nodiscard]] Tensor log_density(const Tensor& value) const override {
    const Tensor y = value.to(paths_.options()).movedim(-1 - series_rank(), -1).unsqueeze(-1);
    return math::sum_last(paths_.log_prob(y), series_rank()).to(options());
  }

  Distribution paths_;
  Distribution marginals_;
};

}  // namespace

Distribution mixed_normals(const SumImpl& model, const Tensor& mean, const Tensor& variance) {
  const at::ScalarType dtype = model.series().scalar_type();
  return mixed_over_first(dist::Normal(mean.to(dtype), variance.clamp_min(0).sqrt().to(dtype), Validate::kNo));
}

Steps steps_ahead(const SumImpl& model, std::string_view method, const Horizon& horizon) {
  require_series(model, method);
  const at::TensorOptions options = model.series().options();
  const Tensor& given = horizon.regressors;
  if (!given.defined()) {
    require(horizon.steps >= 0, "Sum.{}: the horizon is {} steps; it must not be negative", method, horizon.steps);
    require(horizon.steps == 0 || !model.reads_regressors(),
            "Sum.{}: a component reads regressors, so give those of the steps ahead, and not their number", method);
    return steps_of(model.series().size(0), horizon.steps, {}, options);
  }
  require(model.reads_regressors(), "Sum.{}: no component reads regressors, so give the number of steps", method);
  const Tensor x = given.dim() == 1 ? given.unsqueeze(1) : given;
  const at::IntArrayRef row = model.regressors().sizes().slice(1);
  require(x.dim() > 0 && x.sizes().slice(1) == row, "Sum.{}: regressors has shape {}; after the steps it must have {}",
          method, given.sizes(), row);
  require_finite(fmt::format("Sum.{}", method), "regressors", x);
  return steps_of(model.series().size(0), x.size(0), x.detach(), options);
}

Outlook::Outlook(const SumImpl& model, const Steps& past, const Steps& future)
    : assembly(Structure(model), model.draws(), working_options(model)),
      state(assembly.over(past).state_after(as_observations(model.series()))) {
  const Tensor unseen = at::full({future.index.numel(), 1}, dist::kNaN, model.series().options());
  const state_space::Moments moments = assembly.over(future, state).one_step_predictions(unseen);
  mean = moments.mean.squeeze(-1);
  variance = moments.variance().squeeze(-1).expand_as(mean);
  require(
      !variance.isinf().any().item<bool>(),
      "Sum: the forecast has infinite variance, since the series says nothing of one of the states, such as a season "
      "that is always missing");
  // The next step's variance is what is left when those of the states cancel.
  constexpr double kMostCancellation = 1e13;
  const Tensor terms =
      (assembly.effect(future).loading.select(-2, 0).square() * state.covariance.diagonal(0, -2, -1)).sum(-1);
  require(!(terms > kMostCancellation * variance.select(-1, 0)).any().item<bool>(),
          "Sum: the series barely tells the states apart, so rounding would swamp the forecast. Leave out a season "
          "that is much longer than the series, or a regressor that repeats another component");
  state.diffuse = Tensor();  // what is still unknown has just been shown not to matter
}

Distribution SumImpl::forecast(const Horizon& horizon) const {
  const Steps future = steps_ahead(*this, "forecast", horizon);
  require(future.index.numel() > 0, "Sum.forecast: the horizon is 0 steps; it must be positive");
  const Outlook outlook(*this, steps_of(0, series_.size(0), regressors_, series_.options()), future);
  return Forecast(mixed_over_first(outlook.assembly.over(future, outlook.state)),
                  mixed_normals(*this, outlook.mean.movedim(-1, 1), outlook.variance.movedim(-1, 1)));
}

}  // namespace credence::sts
