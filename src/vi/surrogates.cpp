#include <ATen/ATen.h>
#include <credence/bijectors/chain.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/distributions/deterministic.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/multivariate_normal_diag.h>
#include <credence/distributions/multivariate_normal_diag_plus_low_rank_covariance.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/transformed.h>
#include <credence/flows/network_steps.h>
#include <credence/flows/normalizing_flow.h>
#include <credence/vi/surrogates.h>

// The normal families score their draws with detached parameters. That leaves out a term of the gradient whose mean is
// zero, and the rest has no noise at all once the surrogate equals the posterior (Roeder, Wu and Duvenaud, 2017).
namespace credence::surrogates {
namespace {

using LowRankNormal = dist::MultivariateNormalDiagPlusLowRankCovariance;

Distribution standard_normal_like(const Tensor& vector) {
  return dist::MultivariateNormalDiag(at::zeros_like(vector), 1, Validate::kNo);
}

layers::FlowOptions or_default_flow(const layers::FlowOptions& options) {
  require(!options.conditional(), "surrogates::Flow: conditional is true; a surrogate has no input");
  if (!options.steps().empty()) return options;
  const auto network = flows::NetworkOptions().hidden({32, 32});
  return layers::FlowOptions(flows::InverseAutoregressive(network), flows::SplineInverseAutoregressive(network),
                             flows::InverseAutoregressive(network));
}

}  // namespace

Distribution PointMassImpl::distribution() const {
  require_built();
  return dist::Independent(dist::Deterministic(origin + unit * loc.value()), 1);
}

Draw PointMassImpl::standardised_draws(const Tensor& noise) const {
  return {loc.value().expand({noise.size(0), -1}), at::zeros({noise.size(0)}, origin.options())};
}

Distribution MeanFieldImpl::distribution() const {
  require_built();
  return dist::MultivariateNormalDiag(origin + unit * loc.value(), unit * log_scale.value().exp());
}

Draw MeanFieldImpl::standardised_draws(const Tensor& noise) const {
  const Tensor scale = log_scale.value().exp();
  const Tensor value = loc.value() + scale * noise;
  return {value, dist::MultivariateNormalDiag(loc.value().detach(), scale.detach(), Validate::kNo).log_prob(value)};
}

void FullCovarianceImpl::reset() {
  declare_frame();
  basis = register_buffer("basis", at::empty({0}, at::kDouble));
  lower = declare("lower");
}

void FullCovarianceImpl::build_rest() {
  basis.set_data(at::eye(dimension(), origin.options()));
  lower.initialize(at::zeros_like(basis));
}

// Adam moves every element about equally far, so without the 1 / sqrt D a long row would move too far.
Tensor FullCovarianceImpl::below() const { return lower.value().tril(-1) * (1 / std::sqrt(dimension())); }

Tensor FullCovarianceImpl::triangle() const {
  return log_scale.value().exp().unsqueeze(1) * (below() + at::eye(dimension(), origin.options()));
}

Distribution FullCovarianceImpl::distribution() const {
  require_built();
  return dist::MultivariateNormalTriL(origin + unit * basis.mv(loc.value()), unit.unsqueeze(1) * basis.mm(triangle()));
}

Draw FullCovarianceImpl::standardised_draws(const Tensor& noise) const {
  // Through the noise, the density needs no solve and its slope one, and the whole factor is never formed.
  const Tensor scale = log_scale.value().exp();
  const Tensor mixing = below();
  const Tensor value = loc.value() + scale * (noise + at::linear(noise, mixing));
  const Tensor solved = at::linalg_solve_triangular(mixing.detach() + at::eye(dimension(), origin.options()), noise,
                                                    /*upper=*/false, /*left=*/false);
  const Tensor log_prob = standard_normal_like(origin).log_prob(noise) - log_scale.value().detach().sum();
  return {at::linear(value, basis), log_prob - ((value - value.detach()) * (solved / scale.detach())).sum(1)};
}

// The basis keeps a unit diagonal, so it adds nothing to the log density.
void FullCovarianceImpl::recentre() {
  const at::NoGradGuard no_grad;
  const Tensor whole = basis.mm(triangle());
  loc.raw().copy_(basis.mv(loc.raw()));
  basis.copy_(whole / whole.diagonal().unsqueeze(1));
  lower.raw().zero_();
  Surrogate::recentre();
}

LowRankImpl::LowRankImpl(int64_t rank) : rank_(rank) {
  require(rank > 0, "LowRank: rank is {}; it must be positive", rank);
  LowRankImpl::reset();
}

void LowRankImpl::reset() {
  declare_frame();
  factor = declare("factor");
  log_gain = declare("log_gain");
}

std::string LowRankImpl::describe() const { return fmt::format("rank={}", rank_); }

// A factor of zero would be a saddle point.
void LowRankImpl::build_rest() {
  const Tensor noise = at::randn({dimension(), std::min(rank_, dimension())}, make_generator(0), origin.options());
  factor.initialize(noise * log_scale.value().exp().unsqueeze(1) * (0.1 / std::sqrt(dimension())));
  log_gain.initialize(at::zeros_like(noise[0]));
}

Distribution LowRankImpl::distribution() const {
  require_built();
  return LowRankNormal(origin + unit * loc.value(), (unit * log_scale.value().exp()).square(),
                       unit.unsqueeze(1) * columns());
}

Draw LowRankImpl::standardised_draws(const Tensor& noise) const {
  const Tensor scale = log_scale.value().exp();
  const Tensor shared = columns();
  const Tensor value =
      loc.value() + scale * noise.slice(1, 0, dimension()) + at::linear(noise.slice(1, dimension()), shared);
  const LowRankNormal fixed(loc.value().detach(), scale.detach().square(), shared.detach(), Validate::kNo);
  return {value, fixed.log_prob(value)};
}

void LowRankImpl::recentre() {
  const at::NoGradGuard no_grad;
  factor.raw().copy_(columns() / log_scale.raw().exp().unsqueeze(1));
  log_gain.raw().zero_();
  Surrogate::recentre();
}

FlowImpl::FlowImpl(const layers::FlowOptions& options)
    : steps_(std::make_shared<layers::PosteriorFlowImpl>(or_default_flow(options))) {
  FlowImpl::reset();
}

void FlowImpl::reset() {
  declare_frame();
  steps_ = adopt("steps", steps_);
}

Distribution FlowImpl::unscaled() const { return steps_->forward(standard_normal_like(origin)); }

void FlowImpl::build_rest() { std::ignore = unscaled(); }

Distribution FlowImpl::distribution() const {
  require_built();
  return dist::Transformed(unscaled(), bijectors::Chain({bijectors::Shift(origin + unit * loc.value()),
                                                         bijectors::Scale(unit * log_scale.value().exp())}));
}

Draw FlowImpl::standardised_draws(const Tensor& noise) const {
  const auto [value, log_det] = unscaled().as<dist::NormalizingFlow>().bijector().forward_and_log_det(noise);
  return {loc.value() + log_scale.value().exp() * value,
          standard_normal_like(origin).log_prob(noise) - log_det - log_scale.value().sum()};
}

}  // namespace credence::surrogates
