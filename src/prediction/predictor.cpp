#include "prediction/predictor.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/distributions/mixture_same_family.h>
#include <credence/math/functions.h>
#include <credence/parameters/modules.h>
#include <credence/replay/primitives.h>

#include "model/data.h"
#include "model/series.h"
#include "prediction/stratified.h"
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

Activation repeated(const Activation& activation, int64_t copies) {
  const auto repeat = [copies](const Tensor& tensor) { return math::repeat_rows(tensor, copies); };
  if (const auto* tensor = std::get_if<Tensor>(&activation)) return repeat(*tensor);
  const auto& distribution = std::get<Distribution>(activation);
  const Annotation& annotation = distribution.annotation();  // its other members are tied to the rows
  return distribution.map_batch(repeat).annotated(
      {.to_tensor = annotation.to_tensor, .is_epistemic = annotation.is_epistemic});
}

}  // namespace

Predictor::Predictor(Model model, const TensorGroup& example, int64_t samples, std::optional<uint64_t> seed,
                     bool is_pathwise)
    : model_(std::move(model)), series_(series_layer(*model_)), is_pathwise_(is_pathwise) {
  require(!is_pathwise || !is_series(),
          "sample_functions: a time series is no function of each row; sample its layer's forecast()");
  Pass pass(Pass::Purpose::kPredict, make_generator(0, example.front().device()));
  pass.is_pathwise = is_pathwise;
  size_t leaf = 0;
  const auto note_draw = [&] {
    first_random_leaf_ = first_random_leaf_.value_or(leaf);
    (pass.is_drawing_epistemic() ? has_epistemic_draws_ : has_aleatoric_draws_) = true;
  };
  NoiseFunction watcher([&](NoiseSource::Kind kind, const Tensor& like) {
    note_draw();
    if (kind == NoiseSource::Kind::kOther) fresh_generator_ = pass.generator;
    return like.defined() ? at::full_like(like, 0.5) : like;
  });
  const replay::DrawWatcher users_own_draws(note_draw);
  const std::vector<Distribution> heads = trip(example, [&](size_t index, Activation&) { leaf = index; });
  heads_ = heads.size();
  is_density_ = heads.front().batch_shape().empty();
  shares_draws_ = pass.shares_draws_between_rows();
  for (const Distribution& head : heads) {
    if (is_density_ || head.batch_shape().front() == example.rows()) continue;
    refuse("the model gives {} for {} rows; its batch shape must start with the number of rows", head, example.rows());
  }
  if (is_density_) first_random_leaf_.reset();
  if (!first_random_leaf_) return;
  samples_ = samples;
  reseed(seed);
}

void Predictor::reseed(std::optional<uint64_t> seed) {
  if (!is_random() || (seed && seed == seed_)) return;
  seed_ = seed ? *seed : replay::draw_seed();
  random_ = ScalarRandom(*seed_);
  for (const auto& [kind, noise] : draws_) fill_stratified(kind, noise, random_);
}

void Predictor::restart_fresh_draws() {
  if (!fresh_generator_ || !seed_) return;
  fresh_generator_->set_current_seed(*seed_);
  seeds_fresh_draws_ = true;
}

std::vector<Distribution> Predictor::trip(const TensorGroup& x,
                                          const std::function<void(size_t, Activation&)>& before) const {
  if (model_.sequential() != nullptr && x.size() == 1) return {model_.sequential()->run(x.front(), before)};
  // Any other model is one leaf.
  const TensorGroup inputs = x.map([&](const Tensor& each) {
    Activation input = each;
    before(0, input);
    return std::get<Tensor>(input);
  });
  std::vector<Distribution> heads = model_(inputs);
  for (Distribution& head : heads) {
    if (heads.size() > 1 && head.batch_shape().empty()) head = for_each_row(head, inputs.front());
  }
  return heads;
}

size_t Predictor::head(std::string_view caller, std::optional<int64_t> given) const {
  require(given || heads_ == 1,
          "{}: the model gives {} distributions; choose one with PredictOptions().head(i), or call predict.heads",
          caller, heads_);
  require(given.value_or(0) >= 0 && std::cmp_less(given.value_or(0), heads_), "{}: head is {}; it must be from 0 to {}",
          caller, given.value_or(0), heads_ - 1);
  return given.value_or(0);
}

std::vector<Distribution> Predictor::run(const TensorGroup& x, bool other_weights) {
  const Recall recall(series_, x, [&](const TensorGroup& past) { run(past, other_weights); });
  Pass pass(Pass::Purpose::kPredict, seeds_fresh_draws_ ? fresh_generator_ : Generator());
  pass.is_pathwise = is_pathwise_;
  size_t asked = 0;
  NoiseFunction fixed([&](NoiseSource::Kind kind, const Tensor& like) {
    if (kind == NoiseSource::Kind::kOther) return like;
    require(like.dim() > 0 && like.sizes().front() % samples_ == 0,
            "it draws noise of shape {}; to predict, the first dimension of every draw must be the rows", like.sizes());
    if (asked == draws_.size()) {
      draws_.emplace_back(kind, at::empty(concatenate({samples_, 1}, like.sizes().slice(1)), like.options()));
      fill_stratified(kind, draws_.back().second, random_);
    }
    Tensor noise = draws_[asked++].second;
    if (other_weights && pass.is_drawing_epistemic()) noise = noise.roll(1, 0);
    return noise.expand_as(like.unflatten(0, {samples_, -1})).flatten(0, 1);
  });
  // What comes before the first draw is computed once.
  return trip(x, [&](size_t leaf, Activation& input) {
    if (leaf != first_random_leaf_) return;
    input = repeated(input, samples_);
    pass.copies = samples_;
  });
}

Distribution Predictor::by_draw(const Distribution& head) const {
  Distribution output = one_event_for_each_row(head);
  if (!first_random_leaf_) return output;
  return output.map_batch([&](const Tensor& tensor) { return tensor.unflatten(0, {samples_, -1}); });
}

Tensor Predictor::mix_log_prob(const Tensor& each) const {
  if (!first_random_leaf_) return each;
  return math::log_sum_exp(each.unflatten(0, {samples_, -1}), 0) - std::log(static_cast<double>(samples_));
}

Distribution Predictor::mix(const Distribution& by_draw) const {
  if (!first_random_leaf_) return by_draw;
  const int64_t last = std::ssize(by_draw.batch_shape()) - 1;
  return dist::MixtureSameFamily(dist::Categorical(at::zeros({samples_}, by_draw.options()), Validate::kNo),
                                 by_draw.map_batch([&](const Tensor& tensor) { return tensor.movedim(0, last); }));
}

Distribution function_of(const Distribution& head) {
  const Annotation& annotation = head.annotation();
  if (annotation.function) return *annotation.function;
  require(!head.batch_shape().empty(), "the model gives one density for all rows, so it has no function of its input");
  return annotation.is_epistemic ? head : to_distribution(head.mean());
}

void check_prediction(std::string_view caller, const Model& model, const TensorGroup& x, const PredictOptions& options,
                      const TensorGroup& y) {
  require(options.samples() > 0, "{}: samples is {}; it must be positive", caller, options.samples());
  require(options.batch_size().value_or(1) > 0, "{}: batch_size is {}; it must be positive", caller,
          options.batch_size().value_or(1));
  check_data(caller, {x, y}, *model);
  require_built(caller, model);
}

int64_t batch_size_for(const PredictOptions& options, int64_t samples, at::Device device) {
  // Rows times draws suit the cache, or fill a GPU. Rows come in whole panels of the vector kernels where that is
  // close.
  constexpr int64_t kPanel = 64;
  const int64_t rows = std::max<int64_t>((device.is_cpu() ? 4096 : 65536) / samples, 1);
  return options.batch_size().value_or(rows < kPanel / 2 ? rows : (rows + kPanel / 2) / kPanel * kPanel);
}

}  // namespace credence
