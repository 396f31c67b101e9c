#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/normal.h>
#include <credence/layers/gp.h>
#include <credence/math/clustering.h>
#include <credence/math/linear_algebra.h>

namespace credence::layers {

GPImpl::GPImpl(GPOptions given) : options(std::move(given)), kernel(options.kernel()), mean(options.mean()) {
  require(options.outputs() > 0, "GP: outputs is {}; it must be positive", options.outputs());
  require(options.inducing().value_or(1) > 0, "GP: inducing is {}; it must be positive",
          options.inducing().value_or(1));
  require_positive("GP", "jitter", options.jitter().value_or(1));
  require_positive("GP", "initial_scale", options.initial_scale());
  if (const Tensor& points = options.inducing_points(); points.defined()) {
    require(points.dim() == 2 && points.numel() > 0 && points.size(0) == options.inducing().value_or(points.size(0)),
            "GP: inducing_points has shape {}; it must be [inducing, inputs]", points.sizes());
    require_finite("GP", "inducing_points", points);
  }
  if (kernel == nullptr) kernel = kernels::SquaredExponential().ptr();
  if (mean == nullptr) mean = means::Zero().ptr();
  GPImpl::reset();
}

void GPImpl::reset() {
  kernel = adopt("kernel", kernel);
  mean = adopt("mean", mean);
  inducing_points = declare("inducing_points");
  q_mu = declare("q_mu");
  q_sqrt = declare("q_sqrt");
  offset_ = register_buffer("offset", at::empty({0}));
  jitter_scale_ = register_buffer("jitter_scale", at::ones({}));
}

void GPImpl::build(const Tensor& x) {
  const at::NoGradGuard no_grad;
  const int64_t outputs = options.outputs();
  const Pass& pass = Pass::current();
  const bool is_hidden = pass.purpose == Pass::Purpose::kBuild && !pass.is_at_output;
  require(x.size(0) > 0, "GP: the first input has no rows; the layer takes its starting values from them");

  const Tensor& given = options.inducing_points();
  if (given.defined()) check_width(x, given.size(1));
  const int64_t count = options.inducing().value_or(std::min<int64_t>(100, x.size(0)));
  mean->build(x, outputs, is_hidden);
  double variance = 1;
  offset_.set_data(at::zeros({outputs}, x.options()));
  if (pass.targets.defined() && pass.targets.numel() == x.size(0) * outputs) {
    const Tensor targets = pass.targets.reshape({-1, outputs}).to(x.dtype());
    // To reach a level far from zero the kernel would need so much variance that it could not resolve the detail.
    if (options.mean() == nullptr)
      offset_.copy_(at::where(targets.mean(0).abs() > 2 * targets.std(0, false), targets.mean(0), 0));
    variance = (targets - mean->forward(x) - offset_).to(at::kDouble).square().mean().item<double>();
  }
  kernel->build(x, variance > 0 ? variance : 1);
  inducing_points.initialize_if_empty(given.defined() ? given.to(x.options()) : math::k_means(x, count, seed_));

  const int64_t inducing = inducing_points.raw().size(0);
  jitter_scale_.set_data(at::pow(100, (kernel->diagonal(x).mean().log10() / 2).round()));
  q_mu.initialize_if_empty(at::zeros({inducing, outputs}, x.options()));
  // q starts well inside the prior, whose noise would hide the input from the layers after this one.
  q_sqrt.initialize_if_empty((options.initial_scale() * at::eye(inducing, x.options())).expand({outputs, -1, -1}));
}

Tensor GPImpl::jitter() const {
  if (const auto& given = options.jitter()) return at::scalar_tensor(*given, jitter_scale_.options());
  return jitter_scale_ * (jitter_scale_.scalar_type() == at::kDouble ? 1e-6 : 1e-4);
}

Distribution GPImpl::forward(const Tensor& x) {
  require(x.dim() >= 2, "GP: the input has shape {}; it must be [rows, columns]", x.sizes());
  check_width(x);
  const Tensor rows = as_real(x).flatten(0, -2);
  const bool is_new = !is_built();
  if (is_new) build(rows);
  const Tensor z = inducing_points.value();
  check_width(x, z.sizes().back());

  const Tensor lower = math::jittered_cholesky(kernel->matrix(z, z), jitter());
  const Tensor a = at::linalg_solve_triangular(lower, kernel->matrix(z, rows), /*upper=*/false);  // [M, N]
  const Tensor b = q_sqrt.value().tril().mT().matmul(a);                                          // [P, M, N]
  // Rounding can make the first term negative, and the gradient of a standard deviation needs it positive.
  const Tensor unexplained = (kernel->diagonal(rows) - (a * a).sum(0)).clamp_min(1e-30);
  Tensor loc = q_mu.value().t().mm(a).t() + (mean->forward(rows) + offset_);
  Tensor scale = (unexplained + (b * b).sum(1)).sqrt().t();
  // With a zero mean, a new layer would give the next one almost a single point to start from. What it will give
  // after training is more like its prior.
  if (is_new && Pass::current().purpose == Pass::Purpose::kBuild && std::dynamic_pointer_cast<means::ZeroImpl>(mean)) {
    scale = kernel->diagonal(rows).sqrt().reshape({-1, 1}).expand_as(scale);
  }
  if (x.dim() > 2) {
    Shape leading = x.sizes().slice(0, x.dim() - 1).vec();
    leading.front() = -1;
    loc = loc.unflatten(0, leading);
    scale = scale.unflatten(0, leading);
  }
  return Distribution(dist::Independent(dist::Normal(loc, scale, Validate::kNo), 1)).annotated({.is_epistemic = true});
}

Tensor GPImpl::global_kl() const {
  const Tensor m = q_mu.value();
  const Tensor s = q_sqrt.value().tril();
  return ((m * m).sum() + (s * s).sum() - m.numel()) * 0.5 - math::triangular_log_det(s).sum();
}

std::string GPImpl::describe() const {
  return fmt::format("outputs={}{}", options.outputs(),
                     is_built() ? fmt::format(", inducing={}", q_mu.raw().size(0)) : "");
}

}  // namespace credence::layers
