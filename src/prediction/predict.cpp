#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/prediction/predict.h>
#include <credence/replay/step.h>

#include "model/data.h"
#include "model/evaluation_mode.h"
#include "prediction/predictor.h"
#include "training/purity.h"

namespace credence {
namespace {

constexpr int64_t kRowsAtOnce = 4096;
/// Recording and checking cost about as much as this many eager batches would save.
constexpr int64_t kBatchesWorthReplaying = 6;

/// A distribution like `first`, with room for `rows` along batch dimension `axis`.
Distribution allocate_result(const Distribution& first, int64_t axis, int64_t rows, const PredictOptions& options) {
  double bytes = 0;
  for (const Tensor& tensor : batch_tensors(first)) {
    bytes += static_cast<double>(tensor.nbytes()) / static_cast<double>(tensor.size(axis)) * static_cast<double>(rows);
  }
  require(bytes <= static_cast<double>(options.max_bytes()),
          "predict: the result for {} rows would take {:.0f} bytes, and max_bytes is {}; predict fewer rows at a time, "
          "ask for fewer samples, or raise max_bytes", rows, bytes, options.max_bytes());
  return first.map_batch([&](const Tensor& tensor) {
    Shape shape = tensor.sizes().vec();
    shape[axis] = rows;
    return at::empty(shape, tensor.options());
  });
}

}  // namespace

Distribution PredictFunction::operator()(const Sequential& model, const Tensor& x, const PredictOptions& options) const {
  require(options.samples() > 0, "predict: samples is {}; it must be positive", options.samples());
  require(options.batch_size().value_or(1) > 0, "predict: batch_size is {}; it must be positive", options.batch_size().value_or(1));
  check_data("predict", "x", x);
  require_built("predict", model);

  const at::NoGradGuard no_grad;
  const EvaluationMode evaluation(*model.ptr());
  const int64_t rows = x.size(0);
  const auto input = [&](int64_t start, int64_t size) { return input_for_model(*model, x.detach().narrow(0, start, size)); };
  Predictor predictor(model, input(0, 1), options.samples(), options.seed());
  // The copy keeps the result as it is when the model trains on.
  const auto copied = [](const Tensor& tensor) { return tensor.clone(); };
  if (predictor.is_density()) return predictor.components(input(0, 1)).map_batch(copied);

  const int64_t axis = predictor.is_random() ? 1 : 0;
  const int64_t size = std::min(rows, options.batch_size().value_or(std::max<int64_t>(kRowsAtOnce / predictor.samples(), 1)));
  const Distribution first = predictor.components(input(0, size));
  const Distribution result = allocate_result(first, axis, rows, options);
  const std::vector<Tensor> targets = batch_tensors(result);
  const auto store = [&](const std::vector<Tensor>& tensors, int64_t start) {
    for (size_t i = 0; i < targets.size(); ++i) targets[i].narrow(axis, start, tensors[i].size(axis)).copy_(tensors[i]);
  };
  store(batch_tensors(first), 0);

  int64_t start = size;
  if (options.replay() && rows / size > kBatchesWorthReplaying && Purity(model, {}).objection().empty()) {
    const Tensor batch = input(0, size).clone();
    replay::Step step([&] { return batch_tensors(predictor.components(batch)); });
    for (; start + size <= rows; start += size) {
      batch.copy_(input(start, size));
      store(step.run(), start);
    }
  }
  for (; start < rows; start += size) store(batch_tensors(predictor.components(input(start, std::min(size, rows - start)))), start);
  return predictor.mix(result);
}

}  // namespace credence
