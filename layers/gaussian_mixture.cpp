#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/mixture_same_family.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/normal.h>
#include <credence/layers/gaussian_mixture.h>
#include <credence/math/clustering.h>
#include <credence/math/series.h>
#include <credence/replay/primitives.h>

#include <cmath>

namespace credence::layers {

constexpr double kRelativeFloor = 1e-4;
constexpr double kSmallUnit = 0.1;

namespace {

/// The floor's sign marks the columns that have units, so that the shapes in a saved file do not depend on the data.
Tensor units_of_loc(const Tensor& floor) { return at::where(floor < 0, floor / -kRelativeFloor, 1); }

}  // namespace

GaussianMixtureImpl::GaussianMixtureImpl(const GaussianMixtureOptions& options)
    : options(options), is_full_(options.covariance() == Covariance::kFull) {
  require(options.components() > 0, "GaussianMixture: components is {}; it must be positive", options.components());
  GaussianMixtureImpl::reset();
}

void GaussianMixtureImpl::reset() {
  logits = declare("logits");
  loc = declare("loc");
  scale = declare("scale", bijectors::Exp());
  if (is_full_) shear = declare("shear");
  floor_ = register_buffer("floor", at::empty({0}));
}

void GaussianMixtureImpl::build(const Tensor& points, const Tensor& all_points) {
  require(points.dim() == 2 && points.numel() > 0,
          "GaussianMixture: the data have shape {}; they must be [rows, columns]", points.sizes());
  const at::NoGradGuard no_grad;
  const int64_t count = options.components();
  const Tensor centres = math::k_means(points, count, seed_);
  // Sizes come from all rows, since one outlier that a narrow component has not seen would dominate the loss.
  const Tensor spread = math::column_spread(all_points).to(points.options());
  Tensor members = at::zeros({count}, points.options());
  Tensor squares = at::zeros_like(centres);
  for (const Tensor& block : all_points.split(4096)) {
    const Tensor rows = block.to(points.options());
    const Tensor labels = math::nearest((rows - points.mean(0)) / spread, (centres - points.mean(0)) / spread);
    members += labels.bincount({}, count);
    squares.index_add_(0, labels, (rows - centres.index_select(0, labels)).square());
  }
  // A far group stretches the columns, and not the clusters, so their width bounds the unit unless it is only rounding.
  const Tensor width = (squares.sum(0) / members.sum()).sqrt();
  const Tensor rounding = 4 * math::epsilon_of(points) * points.abs().amax(0);
  const Tensor unit = at::where(width > rounding, at::minimum(spread, 100 * width), spread);
  // Each cluster gets one more point, of the average kind, so that small ones start neither empty nor sharp.
  const Tensor typical = at::maximum(width, 0.01 * unit).square();
  members += 1;
  const Tensor variance = (squares + typical) / members.unsqueeze(1);

  logits.initialize_if_empty((members / members.sum()).log());
  // Adam's steps would swamp the means of a column in small units.
  const Tensor floor = kRelativeFloor * (loc.is_initialized() ? unit : at::where(unit < kSmallUnit, -unit, unit));
  loc.initialize_if_empty(centres / units_of_loc(floor));
  scale.initialize_if_empty(variance.sqrt());
  if (is_full_) shear.initialize_if_empty(at::zeros({count, points.size(1), points.size(1)}, points.options()));
  floor_.set_data(floor);
}

void GaussianMixtureImpl::initialize(const Tensor& log_weights, const Tensor& means, const Tensor& root,
                                     const Tensor& spread) {
  const int64_t count = options.components();
  const int64_t width = spread.numel();
  const bool is_diagonal = root.sizes() == means.sizes();
  require(log_weights.sizes() == at::IntArrayRef(count) && spread.dim() == 1 &&
              means.sizes() == at::IntArrayRef({count, width}) &&
              (is_diagonal || (is_full_ && root.sizes() == at::IntArrayRef({count, width, width}))),
          "GaussianMixture: the values have shapes {}, {}, {} and {}; they must be [k], [k, d], [k, d] or with full "
          "covariance [k, d, d], and [d], for k = {}",
          log_weights.sizes(), means.sizes(), root.sizes(), spread.sizes(), count);
  const c10::InferenceMode lasting_tensors(false);
  const at::NoGradGuard no_grad;
  const Tensor stddev = is_diagonal ? root : root.diagonal(0, -2, -1);
  const Tensor floor = at::minimum(kRelativeFloor * spread, stddev.amin(0) / 2);
  scale.initialize(stddev - floor);
  logits.initialize(log_weights);
  loc.initialize(means);
  if (is_full_) shear.initialize(((is_diagonal ? root.diag_embed() : root) / stddev.unsqueeze(-1)).tril(-1));
  floor_.set_data(floor);
}

Distribution GaussianMixtureImpl::forward(const Tensor& x) {
  if (floor_.numel() == 0) {
    const Pass& pass = Pass::current();
    const auto as_rows = [&](const Tensor& given) {
      return as_real(!given.defined() ? x : given.dim() == 1 ? given.unsqueeze(1) : given);
    };
    build(as_rows(pass.targets), as_rows(pass.all_targets));
  }
  return distribution();
}

Distribution GaussianMixtureImpl::distribution() const {
  const dist::Categorical weights(logits.value(), Validate::kNo);
  const bool lacks_units = replay::surely_between(floor_, 0, HUGE_VAL);
  const Tensor mean = lacks_units ? loc.value() : loc.value() * units_of_loc(floor_);
  const Tensor stddev = scale.value() + (lacks_units ? floor_ : floor_.abs());
  if (!is_full_) {
    // With components adjacent in memory, ATen's inner loops run along them and not along the few columns.
    const auto by_column = [](const Tensor& t) { return t.t().contiguous().t(); };
    return dist::MixtureSameFamily(
        weights, dist::Independent(dist::Normal(by_column(mean), by_column(stddev), Validate::kNo), 1));
  }
  const Tensor lower =
      stddev.unsqueeze(-1) * (shear.value().tril(-1) + at::eye(stddev.sizes().back(), stddev.options()));
  return dist::MixtureSameFamily(weights, dist::MultivariateNormalTriL(mean, lower, Validate::kNo));
}

std::string GaussianMixtureImpl::describe() const {
  return fmt::format("components={}, covariance={}", options.components(), is_full_ ? "full" : "diagonal");
}

}  // namespace credence::layers
