#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/layers/variational.h>
#include <credence/math/functions.h>

// Each estimator gives a row the output of one draw from the posterior, the same one however often the layer runs in
// the pass. They differ in how much of that draw the rows share.
namespace credence::layers {
namespace {

/// [rows, channels] with sizes of 1 added, to make `rank` dimensions of which `channels` holds the channels.
Tensor spread_over_positions(const Tensor& t, int64_t rank, int64_t channels) {
  Shape shape(rank, 1);
  shape.front() = t.size(0);
  shape[channels] = t.size(1);
  return t.reshape(shape);
}

}  // namespace

/// With a full covariance, several units would need a Cholesky factorisation for each row.
bool VariationalLayer::has_local_form() const {
  return !weight_options().posterior_model() && (!is_full_ || matrix().sizes().back() == 1);
}

Estimator VariationalLayer::estimator_for(const Tensor& x) const {
  const Pass& pass = Pass::current();
  const Estimator asked = weight_options().estimator();
  if (!pass.allows_noise_by_row() || asked == Estimator::kReparameterization) return Estimator::kReparameterization;
  if (asked != Estimator::kAuto) check_options(type_name(module()), weight_options());

  // The first use settles it for the pass.
  const Tensor first = Pass::current().once(&kept_.first_input, [&] { return x; });
  // A module may fold a row's positions into the first dimension, and those must share their weights.
  if (first.dim() < 2 || (pass.rows.defined() && pass.rows.size(0) != first.size(0)))
    return Estimator::kReparameterization;
  const bool suits_local = first.dim() == 2 && has_local_form();
  if (asked == Estimator::kAuto && !suits_local) return Estimator::kReparameterization;
  if (asked == Estimator::kLocalReparameterization && !suits_local) {
    refuse(
        "{}: estimator is kLocalReparameterization and the input has shape {}; it needs [rows, inputs], and a "
        "posterior that is mean-field or a full covariance for one unit",
        type_name(module()), first.sizes());
  }
  if (x.dim() < 2 || x.size(0) != first.size(0)) {
    refuse(
        "{}: it runs on inputs of shape {} and {} in one pass; to share its weights between different rows, set "
        "estimator to kReparameterization",
        type_name(module()), first.sizes(), x.sizes());
  }
  return asked == Estimator::kFlipout ? asked : Estimator::kLocalReparameterization;
}

Tensor VariationalLayer::draw_output(const Tensor& x, int64_t channels) const {
  const Estimator estimator = estimator_for(x);
  if (estimator == Estimator::kLocalReparameterization) return local_output(x);
  if (estimator == Estimator::kFlipout) return flipout_output(x, channels);
  return apply_weights(x, drawn_weights());
}

Tensor VariationalLayer::drawn_weights() const {
  Pass& pass = Pass::current();
  return pass.once(this, [&] {
    return posterior().sample({pass.copies}, pass.generator).reshape(concatenate({pass.copies}, matrix().sizes()));
  });
}

/// Between each unit's outputs for the inputs a and b.
Tensor VariationalLayer::output_covariance(const Tensor& a, const Tensor& b) const {
  if (!is_full_) return apply_weights(a * b, scale.value().square());
  const Tensor factor = scale_tril().unsqueeze(0);
  const Tensor of_a = apply_weights(a, factor);
  return (of_a * (a.is_same(b) ? of_a : apply_weights(b, factor))).sum(-1, /*keepdim=*/true);
}

Tensor VariationalLayer::local_output(const Tensor& x) const {
  constexpr double kLeastVariance = 1e-16;  // a row of zeros has none, and the root's slope would be infinite
  Pass& pass = Pass::current();
  bool is_first = false;
  const Tensor stddev = pass.once(&kept_.stddev, [&] {
    is_first = true;
    return (output_covariance(x, x) + kLeastVariance).sqrt();
  });
  const Tensor noise = pass.once(&kept_.noise, [&] { return normal_noise(stddev, pass.generator); });
  const Tensor mean = loc.value();
  if (is_first) return apply_weights(x, mean) + stddev * noise;

  // A later use takes one plain draw, conditioned for each row on what the first use gave it (Matheron's rule).
  const Tensor first = pass.once(&kept_.first_input, {});
  const Tensor weights = drawn_weights();
  const Tensor gain = (noise - apply_weights(first, weights - mean) / stddev) / stddev;
  const auto over_positions = [&](const Tensor& t) { return spread_over_positions(t, x.dim(), x.dim() - 1); };
  return apply_weights(x, weights) + output_covariance(x, over_positions(first)) * over_positions(gain);
}

/// Row i has the weights loc + (s_i r_i') * deviation, for random signs s_i and r_i.
Tensor VariationalLayer::flipout_output(const Tensor& x, int64_t channels) const {
  Pass& pass = Pass::current();
  const auto flipped = [&](const void* key, const Tensor& t) {
    const Tensor signs = pass.once(key, [&] {
      const Tensor uniform = uniform_noise(at::empty({t.size(0), t.size(channels)}, t.options()), pass.generator);
      return (uniform < 0.5).to(t.scalar_type()) * 2 - 1;
    });
    return t * spread_over_positions(signs, t.dim(), channels);
  };
  const Tensor deviation = pass.once(&kept_.noise, [&] {
    return scale.value() * normal_noise(math::expand_front(matrix(), {pass.copies}), pass.generator);
  });
  const Tensor perturbation = apply_weights(flipped(&kept_.input_signs, x), deviation);
  return apply_weights(x, loc.value().unsqueeze(0)) + flipped(&kept_.output_signs, perturbation);
}

}  // namespace credence::layers
