#include <credence/prediction/predict.h>

#include <thread>

#include "model/data.h"
#include "model/evaluation_mode.h"
#include "prediction/prediction.h"
#include "replay/record/interception.h"

namespace credence {
namespace {

const Prediction& shelved(const std::shared_ptr<void>& item) { return *static_cast<const Prediction*>(item.get()); }

/// It leaves the shelf while it is in use, so that each thread has its own.
std::shared_ptr<Prediction> take_from(Shelf& shelf, const Question& question) {
  const std::scoped_lock lock(shelf.mutex);
  const auto found =
      std::ranges::find_if(shelf.items, [&](const auto& item) { return shelved(item).answers(question); });
  if (found == shelf.items.end()) return nullptr;
  auto prediction = std::static_pointer_cast<Prediction>(*found);
  shelf.items.erase(found);
  if (!prediction->is_stale()) return prediction;
  shelf.items.clear();  // the others may hold tensors that the model has let go
  return nullptr;
}

/// Those that were used longest ago make room.
void put_on(Shelf& shelf, std::shared_ptr<Prediction> prediction) {
  static const size_t kMostItems = 8 + std::thread::hardware_concurrency();
  constexpr int64_t kMostBytes = int64_t{256} << 20;
  const std::scoped_lock lock(shelf.mutex);
  shelf.items.insert(shelf.items.begin(), std::move(prediction));
  int64_t bytes = 0;
  size_t kept = 0;
  for (; kept < std::min(shelf.items.size(), kMostItems); ++kept) {
    bytes += shelved(shelf.items[kept]).bytes();
    if (bytes > kMostBytes) break;
  }
  shelf.items.resize(kept);
}

template <class Result>
Result ask(Result (Prediction::*answer)(const Question&), Asked asked, const Model& model, const TensorGroup& x,
           const PredictOptions& options, const TensorGroup& y = {}) {
  check_prediction("predict", model, x, options, y);
  Question question{asked, model, x, x.size(), options};
  question.data.insert(question.data.end(), y.begin(), y.end());
  const c10::InferenceMode lasting_tensors(false);
  const at::NoGradGuard no_grad;
  const EvaluationMode evaluation(model.module());
  const bool may_keep = model.sequential() != nullptr && options.replay() && !replay::is_observed();
  std::shared_ptr<Prediction> prediction = may_keep ? take_from(model.sequential()->shelf(), question) : nullptr;
  if (prediction == nullptr) prediction = std::make_shared<Prediction>(question);
  Result result = std::invoke(answer, *prediction, question);
  if (prediction->is_worth_keeping()) put_on(model.sequential()->shelf(), std::move(prediction));
  return result;
}

}  // namespace

Distribution PredictFunction::operator()(const Model& model, const TensorGroup& x,
                                         const PredictOptions& options) const {
  return ask(&Prediction::distributions, Asked::kHead, model, x, options).front();
}

std::vector<Distribution> PredictFunction::heads(const Model& model, const TensorGroup& x,
                                                 const PredictOptions& options) const {
  return ask(&Prediction::distributions, Asked::kHeads, model, x, options);
}

Distribution PredictFunction::function(const Model& model, const TensorGroup& x, const PredictOptions& options) const {
  return ask(&Prediction::distributions, Asked::kFunction, model, x, options).front();
}

std::pair<Tensor, Tensor> PredictFunction::mean_and_variance(const Model& model, const TensorGroup& x,
                                                             const PredictOptions& options) const {
  const TensorGroup all = ask(&Prediction::tensors, Asked::kMeanAndVariance, model, x, options);
  return {all[0], all[1]};
}

Moments PredictFunction::moments(const Model& model, const TensorGroup& x, const PredictOptions& options) const {
  const TensorGroup all = ask(&Prediction::tensors, Asked::kMoments, model, x, options);
  return {all[0], all[1], all[2], all[3]};
}

Tensor PredictFunction::log_prob(const Model& model, const TensorGroup& x, const TensorGroup& y,
                                 const PredictOptions& options) const {
  return ask(&Prediction::tensors, Asked::kLogProb, model, x, options, y).front();
}

void PredictFunction::forget(const Model& model) const {
  if (model.sequential() == nullptr) return;
  Shelf& shelf = model.sequential()->shelf();
  const std::scoped_lock lock(shelf.mutex);
  shelf.items.clear();
}

}  // namespace credence
