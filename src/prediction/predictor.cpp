#include "prediction/predictor.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/mixture_same_family.h>
#include <credence/math/functions.h>
#include <credence/parameters/modules.h>
#include <credence/replay/primitives.h>

#include "replay/record/interception.h"

namespace credence {
namespace {

class NoiseFunction final : public NoiseSource {
 public:
  explicit NoiseFunction(std::function<Tensor(Kind, const Tensor&)> function) : function_(std::move(function)) {}
  Tensor draw(Kind kind, const Tensor& like) override { return function_(kind, like); }

 private:
  std::function<Tensor(Kind, const Tensor&)> function_;
};

/// [samples, 1, ...] for noise like [samples rows, ...]. Each element gets one draw from each of `samples` equally
/// likely intervals, in its own order: a Latin hypercube, which has less error than independent draws.
Tensor stratified_noise(NoiseSource::Kind kind, const Tensor& like, int64_t samples, const Generator& generator) {
  const Shape shape = concatenate({samples, 1}, like.sizes().slice(1));
  const Tensor interval = at::rand(shape, generator, at::kDouble).argsort(int64_t{0});
  const double margin = like.scalar_type() == at::kDouble ? 1e-16 : 1e-7;
  const Tensor uniform = ((interval + at::rand(shape, generator, at::kDouble)) / samples).clamp(margin, 1 - margin);
  return (kind == NoiseSource::Kind::kNormal ? at::special_ndtri(uniform) : uniform).to(like.options());
}

Activation repeated(const Activation& activation, int64_t copies) {
  const auto repeat = [copies](const Tensor& tensor) { return math::repeat_rows(tensor, copies); };
  if (const auto* tensor = std::get_if<Tensor>(&activation)) return repeat(*tensor);
  const auto& distribution = std::get<Distribution>(activation);
  const Annotation& annotation = distribution.annotation();  // its other members are tied to the rows
  return distribution.map_batch(repeat).annotated(
      {.to_tensor = annotation.to_tensor, .is_epistemic = annotation.is_epistemic});
}

/// All that belongs to a row is one event, as in the loss, so that its elements share a draw in the mixture.
Distribution one_event_for_each_row(const Distribution& output) {
  const int64_t loose = std::ssize(output.batch_shape()) - 1;
  return loose > 0 ? dist::Independent(output, loose) : output;
}

}  // namespace

Predictor::Predictor(Sequential model, const Tensor& example, int64_t samples, std::optional<uint64_t> seed)
    : model_(std::move(model)) {
  Pass pass(Pass::Purpose::kPredict);
  size_t leaf = 0;
  const auto note_draw = [&] { first_random_leaf_ = first_random_leaf_.value_or(leaf); };
  NoiseFunction watcher([&](NoiseSource::Kind, const Tensor& like) {
    note_draw();
    return like.defined() ? at::full_like(like, 0.5) : like;
  });
  const replay::DrawWatcher users_own_draws(note_draw);
  const Distribution output = model_->run(example, [&](size_t index, Activation&) { leaf = index; });
  is_density_ = output.batch_shape().empty();
  shares_draws_ = pass.shares_draws_between_rows();
  if (!is_density_ && output.batch_shape().front() != example.size(0)) {
    refuse("the model gives {} for {} rows; its batch shape must start with the number of rows", output,
           example.size(0));
  }
  if (is_density_) first_random_leaf_.reset();
  if (!first_random_leaf_) return;
  samples_ = samples;
  generator_ = make_generator(seed ? *seed : replay::draw_seed());
}

Distribution Predictor::components(const Tensor& x) {
  Pass pass(Pass::Purpose::kPredict);
  size_t asked = 0;
  NoiseFunction fixed([&](NoiseSource::Kind kind, const Tensor& like) {
    if (kind == NoiseSource::Kind::kOther) return like;
    require(like.dim() > 0 && like.sizes().front() % samples_ == 0,
            "it draws noise of shape {}; to predict, the first dimension of every draw must be the rows", like.sizes());
    if (asked == draws_.size()) draws_.push_back(stratified_noise(kind, like, samples_, generator_));
    return draws_[asked++].expand_as(like.unflatten(0, {samples_, -1})).flatten(0, 1);
  });
  // What comes before the first draw is computed once.
  Distribution output = model_->run(x, [&](size_t leaf, Activation& input) {
    if (leaf != first_random_leaf_) return;
    input = repeated(input, samples_);
    pass.copies = samples_;
  });
  output = one_event_for_each_row(output);
  if (!first_random_leaf_) return output;
  return output.map_batch([&](const Tensor& tensor) { return tensor.unflatten(0, {samples_, -1}); });
}

Distribution Predictor::mix(const Distribution& components) const {
  if (!first_random_leaf_) return components;
  const int64_t last = std::ssize(components.batch_shape()) - 1;
  return dist::MixtureSameFamily(dist::Categorical(at::zeros({samples_}, components.options()), Validate::kNo),
                                 components.map_batch([&](const Tensor& tensor) { return tensor.movedim(0, last); }));
}

void require_built(std::string_view caller, const Sequential& model) {
  if (model->row_count() > 0) return;
  for (const NamedModule& named : distinct_modules(*model)) {
    const auto* part = named.module->as<Part>();
    if (part == nullptr || part->is_built()) continue;
    refuse("{}: {} has no values yet; call fit, or build(x, y), on the model first", caller, label(named));
  }
}

std::vector<Tensor> batch_tensors(const Distribution& distribution) {
  std::vector<Tensor> tensors;
  std::ignore = distribution.map_batch([&](const Tensor& tensor) { return tensors.emplace_back(tensor); });
  return tensors;
}

}  // namespace credence
