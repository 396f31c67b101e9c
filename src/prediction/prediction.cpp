#include "prediction/prediction.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <credence/core/error.h>

#include "core/huge_pages.h"
#include "distributions/combining.h"
#include "distributions/in_batches.h"
#include "model/data.h"
#include "prediction/moments.h"
#include "replay/record/interception.h"

namespace credence {
namespace {

TensorGroup tensors_within(const std::vector<Distribution>& all) {
  TensorGroup tensors;
  for (const Distribution& each : all) std::ranges::copy(dist::batch_tensors(each), std::back_inserter(tensors));
  return tensors;
}

/// Whether map_batch() replaces every tensor that it holds. A flow's weights, for one, would stay.
bool is_all_batch(const Distribution& distribution) {
  std::vector<Tensor> fresh;
  const Distribution copy =
      distribution.map_batch([&](const Tensor& each) { return fresh.emplace_back(each.clone()); });
  return std::ranges::all_of(copy.parameters(), [&](const Tensor& parameter) {
    return std::ranges::any_of(fresh, [&](const Tensor& each) { return each.is_alias_of(parameter); });
  });
}

std::optional<Purity> purity_if_replayed(const Model& model, const Predictor& predictor,
                                         const PredictOptions& options) {
  if (!options.replay() || replay::is_observed() || predictor.is_series()) return std::nullopt;
  // A recording's batches have other sizes, which would change these draws from call to call.
  if (predictor.has_fresh_draws()) return std::nullopt;
  Purity purity(model, {});
  return purity.objection().empty() ? std::optional(std::move(purity)) : std::nullopt;
}

}  // namespace

Prediction::Form::Form(const Tensor& tensor, size_t from_dim)
    : sizes(tensor.sizes().slice(from_dim).vec()), dtype(tensor.dtype()), device(tensor.device()) {}

bool Prediction::Form::fits(const Tensor& tensor, size_t from_dim) const {
  return tensor.sizes().slice(from_dim).equals(sizes) && tensor.dtype() == dtype && tensor.device() == device;
}

Prediction::Prediction(const Question& question)
    : asked_(question.asked),
      model_(without_owning(question.model)),
      inputs_(question.inputs),
      samples_(question.options.samples()),
      given_head_(question.options.head()),
      threads_(at::get_num_threads()),
      predictor_(model_, inputs_in(question.data.narrow(0, 1)), samples_, /*seed=*/0),
      purity_(purity_if_replayed(model_, predictor_, question.options)),
      batcher_([this](const TensorGroup& data) { return compute(data); }, row_axis(),
               model_options(*model_).value_or(question.data.front().options()).device(), purity_.has_value()) {
  if (asked_ != Asked::kHeads && (asked_ != Asked::kLogProb || given_head_))
    head_ = predictor_.head("predict", given_head_);
  if (model_.sequential() == nullptr || !purity_ || purity_->has_vouched_code()) return;
  const std::vector<Tensor> held = dist::joined(model_->parameters(), model_->buffers());
  is_worth_keeping_ = std::ranges::all_of(held, is_ordinary_array);
  if (!is_worth_keeping_) return;
  for (const Tensor& each : question.data) rows_.emplace_back(each, 1);
  for (const Tensor& each : held) weights_.push_back({each, Form(each, 0), each.const_data_ptr()});
}

bool Prediction::answers(const Question& question) const {
  return question.asked == asked_ && question.model.module() == model_.module() && question.inputs == inputs_ &&
         question.options.samples() == samples_ && question.options.head() == given_head_ &&
         at::get_num_threads() == threads_ &&
         std::ranges::equal(rows_, question.data, [](const Form& form, const Tensor& t) { return form.fits(t, 1); });
}

bool Prediction::is_stale() const {
  return !purity_ || purity_->has_changed() || !std::ranges::all_of(weights_, [](const Weight& weight) {
    return weight.form.fits(weight.tensor, 0) && weight.tensor.const_data_ptr() == weight.data;
  });
}

TensorGroup Prediction::inputs_in(const TensorGroup& data) const {
  const TensorGroup x = std::vector(data.begin(), data.begin() + static_cast<int64_t>(inputs_));
  // Any module may work in place, and only a Sequential makes its own copy.
  const bool copies = model_.sequential() == nullptr;
  return input_for_model(model_, x.map([&](const Tensor& t) { return copies ? t.detach().clone() : t.detach(); }));
}

std::vector<Distribution> Prediction::components(const TensorGroup& data) {
  std::vector<Distribution> all = predictor_.run(inputs_in(data));
  if (head_) all = std::vector{asked_ == Asked::kFunction ? function_of(all[*head_]) : all[*head_]};
  for (Distribution& each : all) each = predictor_.by_draw(each);
  return all;
}

TensorGroup Prediction::log_prob(const TensorGroup& data) {
  const TensorGroup x = inputs_in(data);
  std::vector<Distribution> heads = predictor_.run(x);
  if (head_) heads = std::vector{heads[*head_]};
  std::vector<Distribution> mixed = heads;
  for (Distribution& each : mixed) each = predictor_.mix(predictor_.by_draw(each));
  const TensorGroup y = std::vector(data.begin() + static_cast<int64_t>(inputs_), data.end());
  return joint_log_prob(predictor_, heads, targets_for(mixed, x, y));
}

TensorGroup Prediction::compute(const TensorGroup& data) {
  if (gives_distributions()) return tensors_within(components(data));
  if (asked_ == Asked::kLogProb) return log_prob(data);
  if (asked_ == Asked::kMeanAndVariance) {
    const auto [mean, variance] = mean_and_variance(predictor_, predictor_.run(inputs_in(data))[head_.value_or(0)]);
    return {mean, variance};
  }
  const Moments each = moments_of(predictor_, inputs_in(data), head_.value_or(0));
  return {each.mean, each.variance, each.epistemic, each.aleatoric};
}

void Prediction::try_first_row(const TensorGroup& data) {
  const TensorGroup row = data.narrow(0, 1);
  if (gives_distributions()) patterns_ = components(row);
  first_row_ = gives_distributions() ? tensors_within(patterns_) : compute(row);
}

TensorGroup Prediction::allocate(int64_t rows, int64_t max_bytes) const {
  double bytes = 0;
  for (const Tensor& tensor : first_row_) bytes += static_cast<double>(tensor.nbytes()) * static_cast<double>(rows);
  require(bytes <= static_cast<double>(max_bytes),
          "predict: the result for {} rows would take {:.0f} bytes, and max_bytes is {}; call "
          "predict.mean_and_variance or predict.moments, predict fewer rows at a time, ask for fewer samples, or raise "
          "max_bytes",
          rows, bytes, max_bytes);
  return first_row_.map([&](const Tensor& tensor) {
    Shape shape = tensor.sizes().vec();
    shape[row_axis()] = rows;
    return empty_on_huge_pages(shape, tensor.options());
  });
}

TensorGroup Prediction::tensors(const Question& question) {
  predictor_.reseed(question.options.seed());
  predictor_.restart_fresh_draws();
  const int64_t rows = question.data.rows();
  const bool is_one_for_all = predictor_.is_density() && asked_ != Asked::kLogProb;
  if (!knows_results_) {
    try_first_row(question.data);
    knows_results_ = is_worth_keeping_ && !is_one_for_all && std::ranges::all_of(patterns_, is_all_batch);
    // A copy keeps the result as it is when the model trains on.
    if (is_one_for_all || rows == 1) return first_row_.map([](const Tensor& tensor) { return tensor.clone(); });
  }
  TensorGroup results = allocate(rows, question.options.max_bytes());
  const int64_t most =
      predictor_.is_series() ? rows : batch_size_for(question.options, predictor_.samples(), results.front().device());
  batcher_.run(question.data, results, most);
  return results;
}

std::vector<Distribution> Prediction::distributions(const Question& question) {
  const TensorGroup all = tensors(question);
  auto next = all.begin();
  std::vector<Distribution> results = patterns_;
  for (Distribution& result : results)
    result = predictor_.mix(result.map_batch([&](const Tensor&) { return *next++; }));
  return results;
}

}  // namespace credence
