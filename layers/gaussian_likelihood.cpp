#include <credence/distributions/deterministic.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/multivariate_normal_diag_plus_low_rank_covariance.h>
#include <credence/layers/gaussian_likelihood.h>
#include <credence/math/clustering.h>

namespace credence::layers {
namespace {

/// E log N(y | f, noise), from the error of f's mean, f's variance, and the noise's precision and log variance.
Tensor expected_normal_log_density(const Tensor& error, const Tensor& spread, const Tensor& precision,
                                   const Tensor& log_noise) {
  return ((error * error + spread) * precision + (log_noise + math::kLogTwoPi)) * -0.5;
}

/// The means and the log scales.
std::pair<Tensor, Tensor> mean_and_log_scale(const Tensor& f) {
  const int64_t outputs = f.sizes().back() / 2;
  return {f.narrow(-1, 0, outputs), f.narrow(-1, outputs, outputs)};
}

/// p(y) for independent normal means and log scales. The mean is integrated out exactly.
dist::NormalCompound heteroscedastic_predictive(const dist::Normal& mean, const dist::Normal& log_scale) {
  const auto given = [](const Tensor& g, const auto& p) {
    return dist::Normal(p[0], (p[1] + (2 * g).exp()).sqrt(), Validate::kNo);
  };
  const auto moments = [](const dist::Normal& g, const auto& p) {
    return dist::NormalCompound::Moments{p[0], at::zeros_like(p[0]), p[1] + (2 * (g.loc() + g.variance())).exp()};
  };
  return {log_scale, given, {mean.loc(), mean.variance()}, moments};
}

}  // namespace

GaussianLikelihoodImpl::GaussianLikelihoodImpl(const GaussianLikelihoodOptions& options) : options(options) {
  require_positive("GaussianLikelihood", "variance", options.variance().value_or(1));
  GaussianLikelihoodImpl::reset();
}

void GaussianLikelihoodImpl::reset() {
  variance = declare("variance", bijectors::Exp()).trainable(options.trainable());
}

void GaussianLikelihoodImpl::start(const Distribution& f, const Tensor& targets) {
  const Tensor noise = options.variance() || !targets.defined()
                           ? Operand(options.variance().value_or(0.1)).tensor()
                           : 0.1 * math::column_spread(as_columns(targets)).square();
  variance.initialize(for_outputs(f, noise, options.per_output()));
}

Conditional GaussianLikelihoodImpl::conditional() const {
  // On noise-free data the variance falls for ever, and the square of its reciprocal must stay finite.
  const double floor = variance.raw().scalar_type() == at::kDouble ? 1e-150 : 1e-18;
  return {
      .given = [](const Tensor& f, const Parameters& p) { return dist::Normal(f, p[0].sqrt(), Validate::kNo); },
      .parameters = {variance.value() + floor},
      .expected_log_density =
          [](const dist::Normal& f, const Tensor& y, const Parameters& p) {
            return expected_normal_log_density(y - f.loc(), f.scale().square(), p[0].reciprocal(), p[0].log());
          },
      .predictive =
          [](const dist::Normal& f, const Parameters& p) {
            return dist::Normal(f.loc(), (f.variance() + p[0]).sqrt(), Validate::kNo);
          },
      .moments = [](const dist::Normal& f,
                    const Parameters& p) { return dist::NormalCompound::Moments{f.loc(), f.variance(), p[0]}; },
  };
}

Distribution GaussianLikelihoodImpl::explain(const Distribution& f, const Conditional& conditional) const {
  const Distribution base = unwrapped(f);
  const auto* joint = dynamic_cast<const dist::MultivariateNormal*>(&base.family());
  if (joint == nullptr) return Likelihood::explain(f, conditional);
  const dist::Normal elements = joint->marginals().as<dist::Normal>();
  const auto [diagonal, factor] = joint->covariance_parts();
  const Tensor& noise = conditional.parameters[0];
  const Distribution output =
      factor.defined() ? Distribution(dist::MultivariateNormalDiagPlusLowRankCovariance(
                             joint->mean(), diagonal.defined() ? diagonal + noise : noise, factor, Validate::kNo))
                       : conditional.predictive(elements, conditional.parameters);
  return with_batch_of(f, output).annotated(
      {.expected_log_prob = expectation(conditional, elements, std::ssize(f.event_shape())),
       .function = f,
       .explained_variance = [elements] { return elements.variance(); }});
}

std::optional<Tensor> HeteroscedasticLikelihoodImpl::input_for_targets(const Tensor& targets) const {
  const Tensor y = as_columns(targets);
  // The noise is taken to be about half of each target's distance from the mean.
  const Tensor scales = 0.5 * (y - y.mean(0)).abs() + 0.1 * math::column_spread(y);
  const Shape shape = targets.dim() > 1 ? targets.sizes().vec() : y.sizes().vec();
  return at::cat({y.reshape(shape), scales.log().reshape(shape)}, -1);
}

Conditional HeteroscedasticLikelihoodImpl::conditional() const {
  const auto given = [](const Tensor& f, const Parameters&) {
    const auto [mean, log_scale] = mean_and_log_scale(f);
    return dist::Normal(mean, log_scale.exp(), Validate::kNo);
  };
  return {.given = given, .is_elementwise = false};
}

Distribution HeteroscedasticLikelihoodImpl::explain(const Distribution& f, const Conditional& conditional) const {
  const Shape shape = concatenate(f.batch_shape(), f.event_shape());
  require(shape.size() > 1 && shape.back() > 0 && shape.back() % 2 == 0,
          "HeteroscedasticLikelihood: the input has shape {}; its last size must be twice the number of outputs",
          shape);
  const Distribution base = unwrapped(f);
  const std::optional<dist::Normal> normal = normal_elements(f);
  Annotation annotation;

  if (normal) {
    const auto [loc, log_loc] = mean_and_log_scale(normal->mean());
    const auto [scale, log_scale] = mean_and_log_scale(normal->stddev());
    const dist::Normal mean(loc, scale, Validate::kNo);
    const dist::Normal g(log_loc, log_scale, Validate::kNo);
    if (Pass::current().purpose == Pass::Purpose::kBuild) {
      const auto widest = log_scale.max().item<double>();
      require(widest < 20,
              "HeteroscedasticLikelihood: a log scale has standard deviation {:g}; from about 20 on the loss "
              "overflows. Give the log scales a kernel of their own, with a smaller variance",
              widest);
    }
    // Weighting by the precision exp(-2 g) moves the mean by -2 cov(mean, g).
    annotation.expected_log_prob = [mean, g, base, rank = std::ssize(f.event_shape())](const Tensor& y) {
      Tensor error = y - mean.loc();
      if (!base.is<dist::Normal>()) error = error + 2 * base.covariance().diagonal(g.batch_shape().back(), -2, -1);
      const Tensor precision = (2 * (g.variance() - g.loc())).exp();
      return math::sum_last(expected_normal_log_density(error, mean.variance(), precision, 2 * g.loc()), rank);
    };
    if (base.is<dist::Normal>()) {
      annotation.function = with_batch_of(f, mean).annotated({.is_epistemic = f.annotation().is_epistemic});
      annotation.explained_variance = [mean] { return mean.variance(); };
      return with_batch_of(f, heteroscedastic_predictive(mean, g)).annotated(std::move(annotation));
    }
  }
  const Tensor value = base.is<dist::Deterministic>() ? f.mean() : Pass::current().sample(f);
  annotation.function = with_batch_of(f, dist::Deterministic(mean_and_log_scale(value).first, Validate::kNo))
                            .annotated({.is_epistemic = f.annotation().is_epistemic});
  return with_batch_of(f, conditional.given(value, {})).annotated(std::move(annotation));
}

}  // namespace credence::layers
