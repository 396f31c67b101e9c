#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/multivariate_normal_diag_plus_low_rank_covariance.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/normal.h>
#include <credence/layers/gp.h>
#include <credence/layers/stage.h>
#include <credence/math/linear_algebra.h>

#include "gp_posterior.h"

namespace credence::layers {
namespace {

/// The results for each run of latent GPs, side by side along `dim`.
template <class Run, class Formula>
Tensor over_latents(const std::vector<Run>& runs, const Formula& formula, int64_t dim = 0) {
  std::vector<Tensor> results;
  results.reserve(runs.size());
  for (const Run& run : runs) results.push_back(std::invoke(formula, run));
  return results.size() == 1 ? results.front() : at::cat(results, dim);
}

std::vector<SparseConditional> conditionals_at(const std::vector<SparsePosterior>& posteriors, const Tensor& rows) {
  std::vector<SparseConditional> conditionals;
  conditionals.reserve(posteriors.size());
  for (const SparsePosterior& posterior : posteriors) conditionals.emplace_back(posterior, rows);
  return conditionals;
}

/// [rows, latents], of one whole function for each copy.
Tensor pathwise_values(const void* layer, const std::vector<SparsePosterior>& posteriors, const Tensor& rows,
                       int64_t features) {
  Pass& pass = Pass::current();
  int64_t size = 0;
  for (const SparsePosterior& posterior : posteriors) size += posterior.path_noise_size(features);
  const Tensor noise = pass.once(
      layer, [&] { return normal_noise(at::zeros({}, rows.options()).expand({pass.copies, size}), pass.generator); });
  const Tensor x = rows.unflatten(0, {pass.copies, -1});
  int64_t end = 0;
  const auto values = [&](const SparsePosterior& posterior) {
    const int64_t begin = std::exchange(end, end + posterior.path_noise_size(features));
    return posterior.paths(x, noise.slice(1, begin, end), features).flatten(0, 1);
  };
  return over_latents(posteriors, values, 1);
}

/// The rows that must be drawn together in this pass, if any.
std::optional<RowSets> rows_drawn_together(bool full_covariance) {
  const Pass& pass = Pass::current();
  if (pass.purpose == Pass::Purpose::kBuild) return {};
  if (full_covariance && pass.purpose != Pass::Purpose::kPredict) return RowSets{.copies = pass.copies};
  if (pass.repeats > 1) return RowSets{.copies = pass.copies, .members = pass.repeats, .sets = -1};
  return {};
}

void check_joint_rows(int64_t rows) {
  require(rows <= GPImpl::kMostJointRows, "GP: a joint covariance over {} rows was asked for; the limit is {}", rows,
          GPImpl::kMostJointRows);
}

/// From [rows, ...] back to the input's `leading` dimensions.
Tensor with_leading_sizes(const Tensor& rows, Shape leading) {
  leading.front() = -1;
  return leading.size() > 1 ? rows.unflatten(0, leading) : rows;
}

}  // namespace

GPImpl::GPImpl(GPOptions given)
    : options(std::move(given)), kernels(options.kernels().begin(), options.kernels().end()), mean(options.mean()) {
  check_options();
  if (kernels.empty()) {
    const std::shared_ptr<kernels::Kernel> one =
        options.kernel() != nullptr ? options.kernel() : Shared<kernels::Kernel>(kernels::SquaredExponential());
    if (!options.separate_kernels()) kernels.push_back(one);
    for (int64_t i = 0; options.separate_kernels() && i < latent_count(); ++i)
      kernels.push_back(std::dynamic_pointer_cast<kernels::Kernel>(one->module().clone()));
  }
  if (mean == nullptr) mean = means::Zero().ptr();
  GPImpl::reset();
}

void GPImpl::reset() {
  for (size_t i = 0; i < kernels.size(); ++i)
    kernels[i] = adopt(kernels.size() == 1 ? "kernel" : fmt::format("kernel_{}", i), kernels[i]);
  kernel = kernels.front();
  mean = adopt("mean", mean);
  inducing_points = declare("inducing_points");
  q_mu = declare("q_mu");
  q_sqrt = options.diagonal() ? declare("q_sqrt", bijectors::Exp()) : declare("q_sqrt");
  if (is_mixed()) mixing = declare("mixing");
  offset_ = register_buffer("offset", at::empty({0}));
  units_ = register_buffer("units", at::empty({0}));
  jitter_scale_ = register_buffer("jitter_scale", at::empty({0}));
}

int64_t GPImpl::output_count() const {
  return offset_.defined() && offset_.numel() > 0 ? offset_.numel() : options.outputs();
}

int64_t GPImpl::latent_count() const {
  const Tensor& weights = options.mixing();
  return options.latents().value_or(weights.defined() ? weights.sizes().back() : output_count());
}

bool GPImpl::has_separate_inducing() const {
  return options.separate_inducing() || (options.inducing_points().defined() && options.inducing_points().dim() == 3);
}

Tensor GPImpl::jitter() const {
  if (const auto& given = options.jitter()) return at::full_like(jitter_scale_, *given);
  return jitter_scale_ * (jitter_scale_.scalar_type() == at::kDouble ? 1e-6 : 1e-4);
}

std::vector<SparsePosterior> GPImpl::posteriors() const {
  const Tensor z = inducing_points.value();
  const Tensor m = q_mu.value();
  const Tensor s = q_sqrt.raw().dim() == 2 ? q_sqrt.value() : q_sqrt.value().tril();
  const Tensor jitters = jitter();
  if (kernels.size() == 1 && z.dim() == 2) return {{kernel, kernel->nearest_valid(z), jitters, m, s, options.whiten()}};

  const std::vector<Tensor> points = z.dim() == 3 ? z.unbind() : std::vector(kernels.size(), z);
  const std::vector<Tensor> locs = m.unbind(1);
  const std::vector<Tensor> scales = s.unbind();
  std::vector<SparsePosterior> all;
  for (int64_t i = 0; i < std::ssize(points); ++i) {
    const auto& own = kernels[kernels.size() > 1 ? i : 0];
    all.push_back({own, own->nearest_valid(points[i]), kernels.size() > 1 ? jitters[i] : jitters, locs[i].unsqueeze(1),
                   scales[i].unsqueeze(0), options.whiten()});
  }
  return all;
}

Tensor GPImpl::prepare(const Tensor& x) {
  require(x.dim() >= 2, "GP: the input has shape {}; it must be [rows, columns]", x.sizes());
  check_width(x);
  Tensor rows = as_real(x).flatten(0, -2);
  if (!is_built()) build(rows);
  check_width(x, inducing_points.raw().sizes().back());
  return rows;
}

Tensor GPImpl::in_units(const Tensor& values) const { return units_.numel() > 0 ? values * units_ : values; }

Tensor GPImpl::to_outputs(const Tensor& latent, const Tensor& rows) const {
  return in_units(is_mixed() ? latent.mm(mixing.value().t()) : latent) + (mean->forward(rows) + offset_);
}

Distribution GPImpl::forward(const Tensor& x) {
  Pass& pass = Pass::current();
  const auto scope = pass.enter(*this);
  // With a zero mean, a new layer would give the next one almost a single point to start from. What it will give
  // after training is more like its prior.
  const bool shows_prior =
      !is_built() && pass.purpose == Pass::Purpose::kBuild && std::dynamic_pointer_cast<means::ZeroImpl>(mean);
  const Tensor rows = prepare(x);
  const Shape leading = x.sizes().slice(0, x.dim() - 1).vec();
  if (pass.is_pathwise) {
    const Tensor values = to_outputs(pathwise_values(this, posteriors(), rows, options.features()), rows);
    return to_distribution(with_leading_sizes(values, leading)).annotated({.is_epistemic = true});
  }

  const std::vector<SparseConditional> conditionals = conditionals_at(posteriors(), rows);
  const Tensor loc =
      with_leading_sizes(to_outputs(over_latents(conditionals, &SparseConditional::mean).t(), rows), leading);
  const auto variance = shows_prior ? &SparseConditional::prior_variance : &SparseConditional::variance;
  const Tensor scale = with_leading_sizes(over_latents(conditionals, variance).sqrt().t(), leading);
  const Tensor weights = is_mixed() ? mixing.value() : Tensor();

  Annotation annotation{.is_epistemic = true, .maker = this};
  if (const auto sets = rows_drawn_together(options.full_covariance())) {
    annotation.draw = [=, sets = *sets, units = units_] {
      check_joint_rows(sets.members > 0 ? sets.members : rows.sizes().front() / sets.copies);
      const auto draw = [&](const SparseConditional& each) { return each.deviation(sets, Pass::current().generator); };
      const Tensor latent = over_latents(conditionals, draw).t();
      const Tensor mixed = weights.defined() ? latent.mm(weights.t()) : latent;
      return loc + with_leading_sizes(units.numel() > 0 ? mixed * units : mixed, leading);
    };
  }
  if (!is_mixed()) {
    return Distribution(dist::Independent(dist::Normal(loc, in_units(scale), Validate::kNo), 1)).annotated(annotation);
  }
  // With fewer latent GPs than outputs, only the jitter gives it a density.
  const Tensor least = in_units(in_units(jitter().mean()));
  const Tensor factor = in_units(weights.t()).t() * scale.unsqueeze(-2);
  return Distribution(dist::MultivariateNormalDiagPlusLowRankCovariance(loc, least, factor, Validate::kNo))
      .annotated(annotation);
}

Distribution GPImpl::joint(const Tensor& x) {
  require(x.defined() && x.dim() == 2 && x.size(0) > 0, "GP.joint: x has shape {}; it must be [rows, columns]",
          x.defined() ? x.sizes() : at::IntArrayRef());
  check_joint_rows(x.size(0));
  const Tensor rows = prepare(is_built() ? x.to(q_mu.raw().options()) : x);
  const std::vector<SparseConditional> conditionals = conditionals_at(posteriors(), rows);
  Tensor covariance = over_latents(conditionals, [](const SparseConditional& each) { return each.covariance({})[0]; });
  Tensor jitters = jitter().expand({latent_count()});
  if (is_mixed()) {
    covariance = at::tensordot(mixing.value().square(), covariance, {1}, {0});
    jitters = jitters.mean();
  }
  // In units of each output's jitter, since outputs may differ in scale.
  const Tensor unit = jitters.reshape({-1, 1, 1});
  const Tensor lower = math::jittered_cholesky(covariance / unit, at::ones({}, unit.options())) *
                       in_units(jitters.sqrt()).reshape({-1, 1, 1});
  const Tensor loc = to_outputs(over_latents(conditionals, &SparseConditional::mean).t(), rows).t();
  return dist::MultivariateNormalTriL(loc, lower, Validate::kNo);
}

Tensor GPImpl::global_kl() const {
  Tensor sum;
  for (const SparsePosterior& posterior : posteriors()) sum = sum.defined() ? sum + posterior.kl() : posterior.kl();
  return sum;
}

std::string GPImpl::describe() const {
  std::string text = fmt::format("outputs={}", output_count());
  if (is_mixed()) text += fmt::format(", latents={}", latent_count());
  if (is_built()) text += fmt::format(", inducing={}", q_mu.raw().size(0));
  if (has_separate_inducing()) text += ", separate_inducing=true";
  if (!options.whiten()) text += ", whiten=false";
  if (options.diagonal()) text += ", diagonal=true";
  if (options.full_covariance()) text += ", full_covariance=true";
  return text;
}

}  // namespace credence::layers
