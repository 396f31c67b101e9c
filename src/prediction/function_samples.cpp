#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/prediction/function_samples.h>

#include <algorithm>

#include "model/data.h"
#include "model/evaluation_mode.h"
#include "prediction/predictor.h"

namespace credence {

struct FunctionSamples::State {
  [[nodiscard]] Tensor values_at(const TensorGroup& x) {
    const Tensor values = function_of(predictor.run(input_for_model(model, x))[head]).mean();
    return predictor.is_random() ? values.unflatten(0, {options.samples(), -1})
                                 : values.expand(concatenate({options.samples()}, values.sizes()));
  }

  Model model;
  PredictOptions options;
  Predictor predictor;
  size_t head = 0;
};

FunctionSamples SampleFunctionsFunction::operator()(const Model& model, const TensorGroup& x, int64_t count,
                                                    const PredictOptions& options) const {
  require(count > 0, "sample_functions: count is {}; it must be positive", count);
  check_prediction("sample_functions", model, x, options);
  const c10::InferenceMode lasting_tensors(false);
  const at::NoGradGuard no_grad;
  const EvaluationMode evaluation(model.module());
  const TensorGroup example = x.narrow(0, 1);
  auto state = std::make_shared<FunctionSamples::State>(
      model, PredictOptions(options).samples(count),
      Predictor(model, input_for_model(model, example), count, options.seed(), /*is_pathwise=*/true));
  state->head = state->predictor.head("sample_functions", options.head());
  // The first trip fixes the draws, and the second shows whether it could.
  const Tensor first = state->values_at(example);
  require(at::allclose(first, state->values_at(example), 1e-4, 0, /*equal_nan=*/true),
          "sample_functions: the model draws noise that cannot be fixed; draw through Pass::current().sample(), from "
          "normal or uniform noise");
  return FunctionSamples(std::move(state));
}

Tensor FunctionSamples::operator()(const TensorGroup& x) const {
  check_prediction("sample_functions", state_->model, x, state_->options);
  const at::AutoGradMode gradients(at::GradMode::is_enabled() && std::ranges::any_of(x, &Tensor::requires_grad));
  const EvaluationMode evaluation(state_->model.module());
  // Each batch finds the paths' weights again, so it should not be too small.
  constexpr int64_t kLeastRows = 64;
  const int64_t size = state_->options.batch_size().value_or(
      std::max(batch_size_for(state_->options, state_->predictor.samples()), kLeastRows));
  std::vector<Tensor> parts;
  for (int64_t start = 0; start < x.rows(); start += size)
    parts.push_back(state_->values_at(x.narrow(start, std::min(size, x.rows() - start))));
  return at::cat(parts, 1);
}

}  // namespace credence
