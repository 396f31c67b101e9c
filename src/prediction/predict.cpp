#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/prediction/predict.h>
#include <credence/replay/step.h>
#include <sys/mman.h>

#include "model/data.h"
#include "model/evaluation_mode.h"
#include "prediction/predictor.h"
#include "training/purity.h"

namespace credence {
namespace {

/// Recording and checking cost about as much as this many eager batches would save.
constexpr int64_t kBatchesWorthReplaying = 6;

/// About 4,096 rows and draws, in whole panels of the vector kernels where that is close.
int64_t default_batch_size(int64_t samples) {
  constexpr int64_t kPanel = 64;
  const int64_t rows = std::max<int64_t>(4096 / samples, 1);
  return rows < kPanel / 2 ? rows : (rows + kPanel / 2) / kPanel * kPanel;
}

/// Faulting a large result in, 4 kB at a time, can take as long as computing it.
Tensor empty_on_huge_pages(const Shape& shape, const at::TensorOptions& options) {
  Tensor tensor = at::empty(shape, options);
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20U;
  void* start = tensor.data_ptr();
  size_t bytes = tensor.nbytes();
  if (tensor.is_cpu() && std::align(kHugePage, kHugePage, start, bytes) != nullptr)
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return tensor;
}

/// A distribution like `first`, with room for `rows` along batch dimension `axis`.
Distribution allocate_result(const Distribution& first, int64_t axis, int64_t rows, const PredictOptions& options) {
  double bytes = 0;
  for (const Tensor& tensor : batch_tensors(first)) {
    bytes += static_cast<double>(tensor.nbytes()) / static_cast<double>(tensor.size(axis)) * static_cast<double>(rows);
  }
  require(bytes <= static_cast<double>(options.max_bytes()),
          "predict: the result for {} rows would take {:.0f} bytes, and max_bytes is {}; predict fewer rows at a time, "
          "ask for fewer samples, or raise max_bytes",
          rows, bytes, options.max_bytes());
  return first.map_batch([&](const Tensor& tensor) {
    Shape shape = tensor.sizes().vec();
    shape[axis] = rows;
    return empty_on_huge_pages(shape, tensor.options());
  });
}

}  // namespace

Distribution PredictFunction::operator()(const Sequential& model, const Tensor& x,
                                         const PredictOptions& options) const {
  require(options.samples() > 0, "predict: samples is {}; it must be positive", options.samples());
  require(options.batch_size().value_or(1) > 0, "predict: batch_size is {}; it must be positive",
          options.batch_size().value_or(1));
  check_data("predict", "x", x, *model);
  require_built("predict", model);

  const at::NoGradGuard no_grad;
  const EvaluationMode evaluation(*model.ptr());
  const int64_t rows = x.size(0);
  const auto input = [&](int64_t start, int64_t size) {
    return input_for_model(*model, x.detach().narrow(0, start, size));
  };
  Predictor predictor(model, input(0, 1), options.samples(), options.seed());
  const Distribution one_row = predictor.components(input(0, 1));
  // A copy keeps the result as it is when the model trains on.
  if (predictor.is_density() || rows == 1)
    return predictor.mix(one_row.map_batch([](const Tensor& tensor) { return tensor.clone(); }));

  const int64_t axis = predictor.is_random() ? 1 : 0;
  const int64_t size = std::min(rows, options.batch_size().value_or(default_batch_size(predictor.samples())));
  const Distribution result = allocate_result(one_row, axis, rows, options);
  const std::vector<Tensor> targets = batch_tensors(result);

  const Tensor batch = input(0, size).clone();
  replay::Step step([&] { return batch_tensors(predictor.components(batch)); });
  if (!options.replay() || rows / size < kBatchesWorthReplaying || !Purity(model, {}).objection().empty())
    step.disable("predict chose to run eagerly");
  for (int64_t next = 0; next < rows; next += size) {
    const int64_t start = std::min(next, rows - size);  // the last batch overlaps the one before, to keep its size
    batch.copy_(input(start, size));
    const std::vector<Tensor>& tensors = step.run();
    for (size_t i = 0; i < targets.size(); ++i) targets[i].narrow(axis, start, size).copy_(tensors[i]);
  }
  return predictor.mix(result);
}

}  // namespace credence
