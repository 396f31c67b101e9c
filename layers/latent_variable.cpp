#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/normal.h>
#include <credence/layers/distribution_layers.h>
#include <credence/layers/latent_variable.h>
#include <credence/math/clustering.h>
#include <credence/replay/primitives.h>

#include "default_prior.h"

namespace credence::layers {

LatentVariableImpl::LatentVariableImpl(LatentVariableOptions options) : options(std::move(options)) {
  require(this->options.size() > 0, "LatentVariable: size is {}; it must be positive", this->options.size());
  if (const auto& encoder = this->options.encoder()) encoder_ = std::make_shared<SequentialImpl>(*encoder);
  LatentVariableImpl::reset();
}

void LatentVariableImpl::reset() {
  if (encoder_ != nullptr) {
    encoder_ = adopt("encoder", encoder_);
    options.encoder(encoder_->stages().front());
    return;
  }
  loc = declare("loc");
  scale = declare("scale", bijectors::Exp());
}

void LatentVariableImpl::start_from(const Tensor& means) {
  const Tensor jitter = 0.01 * at::randn(means.sizes(), make_generator(seed_), at::kDouble);
  loc.initialize((means.cpu() + jitter).to(loc.raw().options()));
  scale.initialize(at::full_like(loc.raw(), 0.1));
}

void LatentVariableImpl::set_row_count(int64_t rows) {
  Layer::set_row_count(rows);
  if (encoder_ == nullptr && (!is_built() || loc.raw().size(0) != rows)) start_from(at::zeros({rows, options.size()}));
}

Distribution LatentVariableImpl::posterior() const {
  require(encoder_ == nullptr, "LatentVariable: it has an encoder, so give posterior() the inputs and targets");
  return dist::Independent(dist::Normal(loc.value(), scale.value(), Validate::kNo), 1);
}

Distribution LatentVariableImpl::posterior(const Tensor& x, const TensorGroup& y) const {
  require(encoder_ != nullptr, "LatentVariable: it has no encoder, so it has posteriors only for its training rows");
  require(!y.empty() || !options.keep_input(), "LatentVariable: y is missing; the encoder reads the targets too");
  const std::vector<Tensor> weights = encoder_->parameters();
  const auto as_columns = [&](const Tensor& t) {
    return (t.dim() == 1 ? t.unsqueeze(1) : t.flatten(1)).to((weights.empty() ? x : weights.front()).options());
  };
  TensorGroup seen = as_columns(x);
  if (options.keep_input()) std::ranges::copy(y.map(as_columns), std::back_inserter(seen));
  const Distribution given = encoder_->forward(at::cat(seen, 1));
  const int64_t size = options.size();
  const bool is_tensor = stands_for_tensor(given);
  const Distribution q = one_event_for_each_row(given);
  if (q.event_shape() != Shape{is_tensor ? 2 * size : size}) {
    refuse(
        "LatentVariable: the encoder gives {} of shape {} for each row; it must give a distribution over [{}], or {} "
        "numbers",
        is_tensor ? "a tensor" : "a distribution", q.event_shape(), size, 2 * size);
  }
  return is_tensor ? IndependentNormalImpl(size).forward(given.mean()) : q;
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

Tensor LatentVariableImpl::draw_latents(const Tensor& input) {
  Pass& pass = Pass::current();
  const auto prior = [&] { return match_prior(options.prior(), {options.size()}, input.options()); };
  if (pass.is_loss() && (encoder_ != nullptr || pass.rows.defined())) {
    const Distribution q = encoder_ != nullptr ? posterior(input, pass.observed) : posterior_of(pass.rows);
    const auto kl = pass.repeats > 1 ? std::nullopt : kl_to_default_prior(q, options.prior());
    kl ? pass.add_row_kl(*this, *kl) : pass.add_row_kl(*this, q, prior());
    return pass.sample(q);
  }
  require(
      !pass.is_loss() || !is_training(),
      "LatentVariable: the batch has no rows; give each row's index in the training data, as in Batch{{x, y, rows}}, "
      "or call eval() on the model to score unseen data under the prior");
  if (pass.purpose == Pass::Purpose::kBuild) {
    const Tensor& data = pass.all_inputs;
    if (encoder_ != nullptr) {
      std::ignore = posterior(input, pass.observed);
    } else if (!options.keep_input() && data.defined() && (!is_built() || loc.raw().size(0) != data.size(0))) {
      start_from(math::principal_scores(data, input, options.size()));
    }
  }
  return pass.sample(for_each_row(prior(), input));
}

Tensor LatentVariableImpl::forward(const Tensor& x) {
  require(x.dim() == 2, "LatentVariable: the input has shape {}; it must be [rows, columns]", x.sizes());
  const Tensor input = as_real(x);
  const Tensor latents = draw_latents(input);
  return options.keep_input() ? at::cat({input, latents}, 1) : latents;
}

std::string LatentVariableImpl::describe() const { return fmt::format("size={}", options.size()); }

}  // namespace credence::layers
