#include "training/scorer.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/math/functions.h>
#include <credence/replay/primitives.h>

#include "model/data.h"
#include "model/evaluation_mode.h"
#include "model/purity.h"
#include "training/row_loss.h"

namespace credence {
namespace {

/// A head that is no likelihood may read soft targets, such as grey pixels, as the loss does.
Tensor predictive_log_prob(const Distribution& head, const Tensor& targets) {
  const Annotation& annotation = head.annotation();
  const bool is_soft = annotation.expected_log_prob && !annotation.function;
  const Tensor each = is_soft ? annotation.expected_log_prob(targets) : head.log_prob(targets);
  return math::sum_last(each, each.dim() - 1);
}

bool takes_importance_weights(const Model& model, const Batch& example, LossOptions options) {
  try {
    row_loss(model, example, options.importance_samples(2));
    return true;
  } catch (const std::invalid_argument&) {
    return false;
  }
}

std::vector<Distribution> mixed_over_draws(const Predictor& predictor, std::vector<Distribution> heads) {
  for (Distribution& head : heads) head = predictor.mix(predictor.by_draw(head));
  return heads;
}

Batch some_rows(const Batch& batch, int64_t start, int64_t count) {
  // Without their indices, rows are taken for new ones.
  return map_tensors({batch.x, batch.y, {}, batch.weights},
                     [&](const Tensor& all) { return all.detach().slice(0, start, start + count); });
}

}  // namespace

Scorer::Scorer(std::string caller, Model model, Batches data, const PredictOptions& options)
    : CompiledBase(nullptr),
      caller_(std::move(caller)),
      model_(std::move(model)),
      data_(std::move(data)),
      options_(options),
      seed_(options.seed() ? *options.seed() : replay::draw_seed()) {}

void Scorer::restart() {
  forget();
  predictor_.reset();
  calls_ = 0;
}

void Scorer::prepare(const Batch& example) {
  check_prediction(caller_, model_, example.x, options_);
  const TensorGroup x = input_for_model(model_, example.x);
  Predictor& predictor = predictor_.emplace(model_, x, options_.samples(), seed_);
  predictor.restart_fresh_draws();
  generator_ = make_generator(0, x.front().device());
  generator_->set_current_seed(seed_);
  const auto trial = LossOptions().generator(make_generator(seed_, x.front().device()));
  has_encoder_ = !row_loss(model_, example, trial).kl.empty();
  // An encoder that was trained with importance weights can have a very poor plain ELBO.
  constexpr int64_t kMostRepeats = 100;  // a hidden GP draws them jointly, at a cubic cost
  repeats_ =
      has_encoder_ && takes_importance_weights(model_, example, trial) ? std::min(options_.samples(), kMostRepeats) : 1;
  may_replay_ = options_.replay() && !predictor.is_series() && Purity(model_, {}).objection().empty();
  const std::vector<Distribution> mixed = mixed_over_draws(predictor, predictor.run(x));
  const TensorGroup targets = targets_for(mixed, x, example.y);
  heads_.clear();
  // A density model predicts nothing from its rows, and a flow's mean and cdf take many draws.
  for (size_t i = 0; i < mixed.size(); ++i)
    heads_.push_back(example.y.empty() && !has_encoder_ ? HeadScores() : HeadScores(mixed[i], targets[i]));
  predictor.restart_fresh_draws();
}

Tensor Scorer::sums(const Batch& given) {
  const Batch batch = on_device_of(*model_, given);
  Predictor& predictor = predictor_.value();
  const TensorGroup x = input_for_model(model_, batch.x);
  const std::vector<Distribution> heads = predictor.run(x);
  const std::vector<Distribution> mixed = mixed_over_draws(predictor, heads);
  TensorGroup targets = targets_for(mixed, x, batch.y);
  check_targets(distinct_modules(*model_), heads, targets);

  const at::TensorOptions options = targets.front().options();
  Tensor weights = batch.weights.defined() ? batch.weights.to(options) : at::ones({x.rows()}, options);
  if (predictor.is_series()) {  // a step with a missing target is not scored
    weights = weights.masked_fill(targets.front().isnan().reshape({x.rows(), -1}).any(1), 0);
    targets.front() = targets.front().nan_to_num();
  }
  // A row of weight zero is left out, even if it is impossible.
  const auto total = [&](const Tensor& each) { return at::where(weights > 0, each * weights, 0).sum().unsqueeze(0); };
  Tensor joint;
  std::vector<Tensor> own;
  for (size_t i = 0; i < heads.size(); ++i) {
    const Tensor each = predictive_log_prob(heads[i], math::repeat_rows(targets[i], predictor.samples()));
    joint = i == 0 ? each : joint + each;
    own.push_back(total(predictor.mix_log_prob(each)));
    own.push_back(heads_[i].sums(mixed[i], targets[i], weights));
  }
  std::vector<Tensor> all = {weights.sum().unsqueeze(0), total(predictor.mix_log_prob(joint))};
  if (has_encoder_) {
    const auto draws =
        LossOptions().samples(options_.samples() / repeats_).importance_samples(repeats_).generator(generator_);
    const RowLoss rows = row_loss(model_, batch, draws);
    all.push_back(total(importance_bound(rows.log_prob - sum_of(rows.kl), draws).mean(0)));
  }
  all.insert(all.end(), own.begin(), own.end());
  return at::cat(all);
}

Tensor Scorer::sums_quickly(const Batch& batch) {
  constexpr int64_t kBatchesBeforeRecording = 4;
  if (!may_replay_ || ++calls_ <= kBatchesBeforeRecording) return sums(batch);
  const Function of_tensors = [&](std::span<const Tensor> tensors) {
    auto next = tensors.begin();
    return std::vector{sums(map_tensors(batch, [&](const Tensor&) { return *next++; }))};
  };
  return call(of_tensors, tensors_of(batch)).front();
}

Evaluation Scorer::run(bool checks_data) {
  const c10::InferenceMode with_versions(false);
  const at::NoGradGuard no_grad;
  const EvaluationMode evaluation(model_.module());
  if (generator_) generator_->set_current_seed(seed_);
  if (predictor_) predictor_->restart_fresh_draws();
  Tensor total;
  data_.for_each([&](const Batch& batch) {
    checks_data ? check_data(caller_, batch, *model_) : check_shapes(caller_, batch);
    if (!predictor_) prepare(some_rows(batch, 0, 2));
    if (checks_data)
      check_targets(distinct_modules(*model_), predictor_->run(input_for_model(model_, batch.x.narrow(0, 1))),
                    batch.y.empty() ? batch.x : batch.y);
    require(!predictor_->is_series() || !total.defined(),
            "{}: the loader gives several batches, which would cut the time series; give x and y as tensors", caller_);
    const int64_t size = predictor_->is_series()
                             ? batch.x.rows()
                             : batch_size_for(options_, predictor_->samples(), batch.x.front().device());
    for (int64_t start = 0; start < batch.x.rows(); start += size) {
      const Tensor part = sums_quickly(some_rows(batch, start, size)).to(at::kDouble);
      total = total.defined() ? total + part : part;
    }
  });
  require(total.defined(), "{}: the loader gives no batches", caller_);
  return figures(total.cpu());
}

Evaluation Scorer::figures(const Tensor& sums) const {
  require(sums[0].item<double>() > 0, "{}: all weights are zero; some row must count", caller_);
  const Tensor all = sums / sums[0];
  std::span means = std::span(all.const_data_ptr<double>(), all.numel()).subspan(1);
  const auto next = [&] { return std::exchange(means, means.subspan(1)).front(); };
  Evaluation whole{.log_density = next()};
  if (has_encoder_) whole.elbo = next();
  for (const HeadScores& head : heads_) {
    Evaluation& own = heads_.size() == 1 ? whole : whole.heads.emplace_back();
    own.log_density = next();
    head.fill(means, own);
  }
  return whole;
}

}  // namespace credence
