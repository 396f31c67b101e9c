#pragma once

#include <credence/layers/layer.h>

namespace credence::layers {

struct NormalPriorOptions {
  /// The standard deviation at the start.
  TORCH_ARG(double, scale) = 1;
  /// Whether the mean is trained too. It starts at zero.
  TORCH_ARG(bool, trainable_mean) = false;
  /// Whether each input, and the bias, has values of its own: automatic relevance determination.
  TORCH_ARG(bool, per_input) = false;
};

/// A variational layer's `prior_model`: a normal prior on each weight, whose scale is trained with the rest (empirical
/// Bayes). Layers may share one.
class NormalPriorImpl : public BuiltIn<NormalPriorImpl, Layer> {
 public:
  explicit NormalPriorImpl(const NormalPriorOptions& options = {});

  /// Only the shape and dtype of `weights` matter.
  Distribution forward(const Tensor& weights);
  void reset() override;
  [[nodiscard]] std::string describe() const override;

  NormalPriorOptions options;
  Parameter scale;
  Parameter loc;  ///< only with trainable_mean
};
TORCH_MODULE(NormalPrior);

}  // namespace credence::layers
