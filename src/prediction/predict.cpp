#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/prediction/predict.h>
#include <credence/replay/step.h>

#include "core/huge_pages.h"
#include "model/data.h"
#include "model/evaluation_mode.h"
#include "model/purity.h"
#include "prediction/moments.h"

namespace credence {
namespace {

/// Recording and checking cost about as much as this many eager batches would save.
constexpr int64_t kBatchesWorthReplaying = 6;

/// Recording and its checks run a few batches eagerly, at several times the cost, so there should be many batches.
int64_t replayed_batch_size(int64_t rows, int64_t samples) {
  constexpr int64_t kBatches = 60;
  constexpr int64_t kLeastDraws = 1024;
  constexpr int64_t kLanes = 16;
  const int64_t size = std::max(rows / kBatches, (kLeastDraws + samples - 1) / samples);
  return size < kLanes / 2 ? size : (size + kLanes / 2) / kLanes * kLanes;
}

/// One call of predict.
class Prediction {
 public:
  using Compute = std::function<std::vector<Tensor>(const TensorGroup&)>;
  using Choose = std::function<std::vector<Distribution>(std::vector<Distribution>)>;

  Prediction(const Model& model, const TensorGroup& x, const PredictOptions& options)
      : model_(model),
        x_(checked(model, x, options)),
        options_(options),
        evaluation_(model.module()),
        predictor_(model, input(0, 1), options.samples(), options.seed()) {}

  [[nodiscard]] size_t head() const { return predictor_.head("predict", options_.head()); }

  /// The mixtures over the draws of what `choose` makes of the heads.
  std::vector<Distribution> distributions(const Choose& choose) {
    const auto components = [&](const TensorGroup& x) {
      std::vector<Distribution> all = choose(predictor_.run(x));
      for (Distribution& each : all) each = predictor_.by_draw(each);
      return all;
    };
    const auto tensors_of = [](const std::vector<Distribution>& all) {
      std::vector<Tensor> tensors;
      for (const Distribution& each : all) std::ranges::copy(batch_tensors(each), std::back_inserter(tensors));
      return tensors;
    };
    std::vector<Distribution> results = components(input(0, 1));
    const std::vector<Tensor> tensors = in_batches(tensors_of(results), predictor_.is_random() ? 1 : 0,
                                                   [&](const TensorGroup& x) { return tensors_of(components(x)); });
    auto next = tensors.begin();
    for (Distribution& result : results)
      result = predictor_.mix(result.map_batch([&](const Tensor&) { return *next++; }));
    return results;
  }

  Moments moments() {
    const Compute compute = [this, head = head()](const TensorGroup& x) {
      const Moments each = moments_of(predictor_, x, head);
      return std::vector{each.mean, each.variance, each.epistemic, each.aleatoric};
    };
    const std::vector<Tensor> all = in_batches(compute(input(0, 1)), 0, compute);
    return {all[0], all[1], all[2], all[3]};
  }

 private:
  static TensorGroup checked(const Model& model, const TensorGroup& x, const PredictOptions& options) {
    check_prediction("predict", model, x, options);
    return x;
  }

  [[nodiscard]] TensorGroup input(int64_t start, int64_t size) const {
    return input_for_model(model_, x_.narrow(start, size).map(&Tensor::detach));
  }

  /// Tensors like those for one row, with room for all along `axis`.
  [[nodiscard]] std::vector<Tensor> allocate(const TensorGroup& one_row, int64_t axis) const {
    double bytes = 0;
    for (const Tensor& tensor : one_row) bytes += static_cast<double>(tensor.nbytes()) * static_cast<double>(x_.rows());
    require(bytes <= static_cast<double>(options_.max_bytes()),
            "predict: the result for {} rows would take {:.0f} bytes, and max_bytes is {}; call predict.moments, "
            "predict fewer rows at a time, ask for fewer samples, or raise max_bytes",
            x_.rows(), bytes, options_.max_bytes());
    return one_row.map([&](const Tensor& tensor) {
      Shape shape = tensor.sizes().vec();
      shape[axis] = x_.rows();
      return empty_on_huge_pages(shape, tensor.options());
    });
  }

  /// What `compute` gives for all the rows, which lie along `axis`.
  std::vector<Tensor> in_batches(const TensorGroup& one_row, int64_t axis, const Compute& compute) {
    const int64_t rows = x_.rows();
    const auto copy = [](const Tensor& tensor) { return tensor.clone(); };
    // A copy keeps the result as it is when the model trains on.
    if (predictor_.is_density() || rows == 1) return one_row.map(copy);

    std::vector<Tensor> results = allocate(one_row, axis);
    const bool may_replay = options_.replay() && Purity(model_, {}).objection().empty();
    int64_t size = std::min(rows, batch_size_for(options_, predictor_.samples()));
    if (may_replay && !options_.batch_size()) size = std::min(size, replayed_batch_size(rows, predictor_.samples()));
    if (predictor_.is_series()) size = rows;
    const TensorGroup batch = input(0, size).map(copy);
    replay::Step step([&] { return compute(batch); });
    if (!may_replay || rows / size < kBatchesWorthReplaying) step.disable("predict chose to run eagerly");
    for (int64_t next = 0; next < rows; next += size) {
      const int64_t start = std::min(next, rows - size);  // the last batch overlaps the one before, to keep its size
      const TensorGroup values = input(start, size);
      for (size_t i = 0; i < batch.size(); ++i) batch[i].copy_(values[i]);
      const std::vector<Tensor>& tensors = step.run();
      for (size_t i = 0; i < results.size(); ++i) results[i].narrow(axis, start, size).copy_(tensors[i]);
    }
    return results;
  }

  const Model& model_;
  TensorGroup x_;
  const PredictOptions& options_;
  at::NoGradGuard no_grad_;
  EvaluationMode evaluation_;
  Predictor predictor_;
};

}  // namespace

Distribution PredictFunction::operator()(const Model& model, const TensorGroup& x,
                                         const PredictOptions& options) const {
  Prediction prediction(model, x, options);
  return prediction.distributions([i = prediction.head()](const auto& heads) { return std::vector{heads[i]}; }).front();
}

std::vector<Distribution> PredictFunction::heads(const Model& model, const TensorGroup& x,
                                                 const PredictOptions& options) const {
  return Prediction(model, x, options).distributions(std::identity());
}

Distribution PredictFunction::function(const Model& model, const TensorGroup& x, const PredictOptions& options) const {
  Prediction prediction(model, x, options);
  const size_t head = prediction.head();
  return prediction.distributions([&](const auto& heads) { return std::vector{function_of(heads[head])}; }).front();
}

Moments PredictFunction::moments(const Model& model, const TensorGroup& x, const PredictOptions& options) const {
  return Prediction(model, x, options).moments();
}

}  // namespace credence
