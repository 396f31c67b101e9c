#pragma once

#include <c10/util/FunctionRef.h>
#include <credence/core/tensor_group.h>
#include <credence/model/series_layer.h>

// What training, prediction and export need for a model that ends in a SeriesLayer.
namespace credence {

/// Null if the model has none.
const SeriesLayer* series_layer(const torch::nn::Module& model);

/// Refuses a model whose series layer does not make one of `heads`, and otherwise lets that layer keep `x`.
void keep_series_inputs(const torch::nn::Module& model, const std::vector<Distribution>& heads, const TensorGroup& x);

/// While one lives, the series layer on this thread takes the input that it had over its series from here.
class Recall {
 public:
  /// `trip` runs the model on the given rows. It is called once, unless there is nothing to recall.
  Recall(const SeriesLayer* layer, const TensorGroup& like, c10::function_ref<void(const TensorGroup&)> trip);
  Recall(const Recall&) = delete;
  Recall& operator=(const Recall&) = delete;
  ~Recall();

  /// What reaches the series layer during `trip`.
  static Tensor overhear(c10::function_ref<void()> trip);

  // For the layer.
  /// True if only its input is wanted, so that it need compute nothing.
  static bool takes(const Tensor& input);
  /// Undefined if nothing was recalled.
  static Tensor past();

 private:
  Recall();

  Recall* previous_;
  bool is_listening_ = false;
  Tensor heard_;
};

}  // namespace credence
