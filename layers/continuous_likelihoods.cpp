#include <credence/bijectors/chain.h>
#include <credence/distributions/beta.h>
#include <credence/distributions/gamma.h>
#include <credence/distributions/log_normal.h>
#include <credence/distributions/student_t.h>
#include <credence/layers/continuous_likelihoods.h>
#include <credence/math/clustering.h>
#include <credence/math/stirling.h>
#include <credence/replay/primitives.h>

namespace credence::layers {
namespace {

Tensor column_median(const Tensor& y) { return std::get<0>(y.median(0)); }

/// A standard deviation that outliers do not change, unless most of a column is one value.
Tensor spread_without_outliers(const Tensor& y) {
  const Tensor spread = 1.4826 * column_median((y - column_median(y)).abs());
  return at::where(spread > 0, spread, math::column_spread(y));
}

}  // namespace

StudentTLikelihoodImpl::StudentTLikelihoodImpl(const StudentTLikelihoodOptions& options) : options(options) {
  require_positive("StudentTLikelihood", "df", options.df().value_or(1));
  require_positive("StudentTLikelihood", "scale", options.scale().value_or(1));
  StudentTLikelihoodImpl::reset();
}

void StudentTLikelihoodImpl::reset() {
  df = options.df() ? declare("df", bijectors::Exp()).trainable(false)
                    : declare("df", bijectors::Chain({bijectors::Shift(2), bijectors::Exp()}));
  scale = declare("scale", bijectors::Exp()).trainable(options.trainable());
}

std::optional<Tensor> StudentTLikelihoodImpl::input_for_targets(const Tensor& targets) const {
  const Tensor y = as_columns(targets);
  const Tensor centre = column_median(y);
  const Tensor reach = 5 * spread_without_outliers(y);
  return y.clamp(centre - reach, centre + reach).reshape_as(targets);
}

void StudentTLikelihoodImpl::start(const Distribution& f, const Tensor& targets) {
  const Tensor noise = options.scale() || !targets.defined() ? Operand(options.scale().value_or(0.3)).tensor()
                                                             : spread_without_outliers(as_columns(targets)) / 3;
  df.initialize_if_empty(at::scalar_tensor(options.df().value_or(5), f.options()));
  scale.initialize_if_empty(for_outputs(f, noise, options.per_output()));
}

Conditional StudentTLikelihoodImpl::conditional() const {
  const auto given = [](const Tensor& f, const Parameters& p) { return dist::StudentT(p[0], f, p[1], Validate::kNo); };
  const auto moments = [given](const dist::Normal& f, const Parameters& p) {
    const dist::StudentT y = given(f.loc(), p);
    return dist::NormalCompound::Moments{y.mean(), f.variance(), y.variance()};
  };
  // The shift in df's transform is float64, and promotes a single number.
  const Tensor freedom = Operand(df.value()).to(df.raw().options());
  return {.given = given, .parameters = {freedom, scale.value()}, .moments = moments};
}

void ConcentrationLikelihood::declare_concentration() {
  require_positive(type_name(module()), "concentration", options.concentration().value_or(1));
  concentration = declare("concentration", bijectors::Exp()).trainable(options.trainable());
}

void ConcentrationLikelihood::start(const Distribution& f, const Tensor& targets) {
  const Tensor value = options.concentration() || !targets.defined()
                           ? Operand(options.concentration().value_or(10)).tensor()
                           : 3 * least_concentration(as_columns(targets));
  concentration.initialize(for_outputs(f, value, options.per_output()));
}

GammaLikelihoodImpl::GammaLikelihoodImpl(const GammaLikelihoodOptions& options) : BuiltIn(options) {
  declare_concentration();
}

void GammaLikelihoodImpl::check_targets(const Tensor& targets) const {
  if (!replay::surely_between(targets, 0, HUGE_VAL)) require_targets(targets > 0, targets, "targets must be positive");
}

std::optional<Tensor> GammaLikelihoodImpl::input_for_targets(const Tensor& targets) const {
  // Targets near zero say little about the mean.
  const Tensor y = as_columns(targets).clamp_min(1e-30);
  return y.clamp_min(0.1 * column_median(y)).log().reshape_as(targets);
}

Tensor GammaLikelihoodImpl::least_concentration(const Tensor& targets) const {
  return math::column_spread(targets.log()).pow(-2).clamp_min(0.1);
}

Conditional GammaLikelihoodImpl::conditional() const {
  const auto given = [](const Tensor& f, const Parameters& p) {
    return dist::Gamma(p[0], p[0] * (-f).exp(), Validate::kNo);
  };
  const auto expected = [](const dist::Normal& f, const Tensor& y, const Parameters& p) {
    const Tensor& a = p[0];
    const Tensor log_y = y.log();
    const Tensor error = log_y - f.loc();
    return a * (error - (error + 0.5 * f.scale().square()).expm1()) + math::log_gamma_kernel(a, a, a.log()) - log_y;
  };
  const auto moments = [](const dist::Normal& f, const Parameters& p) {
    const dist::LogNormal mean(f.loc(), f.scale(), Validate::kNo);
    return dist::NormalCompound::Moments{mean.mean(), mean.variance(), (2 * (f.loc() + f.variance())).exp() / p[0]};
  };
  return {.given = given, .parameters = {concentration.value()}, .expected_log_density = expected, .moments = moments};
}

BetaLikelihoodImpl::BetaLikelihoodImpl(const BetaLikelihoodOptions& options) : BuiltIn(options) {
  declare_concentration();
}

void BetaLikelihoodImpl::check_targets(const Tensor& targets) const {
  if (replay::surely_between(targets, 0, 1)) return;
  require_targets((targets > 0).logical_and(targets < 1), targets, "targets must lie strictly between 0 and 1");
}

std::optional<Tensor> BetaLikelihoodImpl::input_for_targets(const Tensor& targets) const {
  // Targets near a bound say little about the mean.
  const Tensor y = as_columns(targets).clamp(1e-30, 1 - 1e-15);
  const Tensor centre = y.mean(0);
  return at::logit(y.clamp(0.05 * centre, 1 - 0.05 * (1 - centre)).clamp_max(1 - 1e-15)).reshape_as(targets);
}

Tensor BetaLikelihoodImpl::least_concentration(const Tensor& targets) const {
  // Targets that are out of range behind a Destandardize are refused by that layer, which gives the reason.
  return (targets * (1 - targets)).mean(0).abs() / math::column_spread(targets).square();
}

Conditional BetaLikelihoodImpl::conditional() const {
  const auto given = [](const Tensor& f, const Parameters& p) {
    // Beyond this a share would underflow, and its lgamma have an infinite slope.
    const double most = f.scalar_type() == at::kDouble ? 600 : 60;
    const Tensor logit = f.clamp(-most, most);
    return dist::Beta(p[0] * logit.sigmoid(), p[0] * at::sigmoid(-logit), Validate::kNo);
  };
  return {.given = given, .parameters = {concentration.value()}};
}

}  // namespace credence::layers
