#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/normal.h>
#include <credence/layers/latent_variable.h>
#include <credence/replay/primitives.h>

namespace credence::layers {

LatentVariableImpl::LatentVariableImpl(LatentVariableOptions options) : options(std::move(options)) {
  require(this->options.size() > 0, "LatentVariable: size is {}; it must be positive", this->options.size());
  LatentVariableImpl::reset();
}

void LatentVariableImpl::reset() {
  loc = declare("loc");
  scale = declare("scale", bijectors::Exp());
}

void LatentVariableImpl::set_row_count(int64_t rows) {
  Layer::set_row_count(rows);
  if (is_built() && loc.raw().size(0) == rows) return;
  const Tensor start = 0.01 * at::randn({rows, options.size()}, make_generator(seed_), at::kDouble);
  loc.initialize(start.to(loc.raw().options()));
  scale.initialize(at::full_like(loc.raw(), 0.1));
}

Distribution LatentVariableImpl::posterior() const {
  return dist::Independent(dist::Normal(loc.value(), scale.value(), Validate::kNo), 1);
}

Distribution LatentVariableImpl::posterior_of(const Tensor& rows) const {
  require(is_built(), "LatentVariable: it has no posteriors yet; call build(x, y) on the model first");
  const int64_t count = loc.raw().size(0);
  if (!replay::surely_between(rows, -1, static_cast<double>(count))) {
    require_all((rows >= 0).logical_and(rows < count), "LatentVariable", "rows", rows,
                fmt::format("it must be the index of one of the {} rows that the model was built on", count));
  }
  // Rows are chosen before the transform, so that its cost follows the batch and not the data.
  const Tensor chosen_scale = scale.transform().forward(scale.raw().index_select(0, rows));
  return dist::Independent(dist::Normal(loc.raw().index_select(0, rows), chosen_scale, Validate::kNo), 1);
}

Tensor LatentVariableImpl::forward(const Tensor& x) {
  require(x.dim() == 2, "LatentVariable: the input has shape {}; it must be [rows, columns]", x.sizes());
  const Tensor input = as_real(x);
  Pass& pass = Pass::current();
  if (pass.is_loss() && pass.rows.defined()) {
    const Distribution q = posterior_of(pass.rows);
    pass.add_row_kl(*this, q, match_prior(options.prior(), q.event_shape(), q.options()));
    return at::cat({input, pass.sample(q)}, 1);
  }
  require(
      !pass.is_loss() || !is_training(),
      "LatentVariable: the batch has no rows; give each row's index in the training data, as in Batch{{x, y, rows}}, "
      "or call eval() on the model to score unseen data under the prior");
  const Distribution prior = match_prior(options.prior(), {options.size()}, input.options());
  return at::cat({input, pass.sample(for_each_row(prior, input))}, 1);
}

std::string LatentVariableImpl::describe() const { return fmt::format("size={}", options.size()); }

}  // namespace credence::layers
