#pragma once

#include <credence/layers/layer.h>

namespace credence {

/// A last layer whose rows are the steps of one time series, in order. `fit` gives it all rows at once, and lets its
/// targets be NaN where they are missing. The rows given to `predict` are the steps that follow that series.
class SeriesLayer : public Layer {
 public:
  /// What the whole model was given over the series. Prediction runs these rows through the layers in front again, so
  /// it never depends on their former weights. Empty if the layer was given its series directly.
  [[nodiscard]] const Tensor& past_inputs() const { return past_inputs_; }
  /// `build` calls it.
  void keep_past_inputs(const Tensor& x) const { past_inputs_.set_data(x.detach().to(past_inputs_.options()).clone()); }

 protected:
  /// Call it in reset().
  void declare_past_inputs();

 private:
  Tensor past_inputs_;
};

}  // namespace credence
