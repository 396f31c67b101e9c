#pragma once

#include <credence/kernels/stationary.h>
#include <credence/layers/layer.h>
#include <credence/means/means.h>

namespace credence::layers {

struct GPOptions {
  /* implicit */ GPOptions(int64_t outputs) : outputs_(outputs) {}
  TORCH_ARG(int64_t, outputs);
  /// The number of inducing points; by default 100, or the number of rows if that is less.
  TORCH_ARG(std::optional<int64_t>, inducing);
  /// Their starting places [inducing, inputs]; by default the centres of k-means on the layer's input.
  TORCH_ARG(Tensor, inducing_points);
  /// kernels::SquaredExponential by default. Layers that are given the same kernel share it.
  TORCH_ARG(Shared<kernels::Kernel>, kernel);
  /// By default zero, except that a model's last GP starts from the targets' mean, as a fixed constant, where that is
  /// more than two standard deviations from zero.
  TORCH_ARG(Shared<means::MeanFunction>, mean);
  /// Added to the diagonal of the inducing points' covariance. By default 1e-6 in float64 and 1e-4 in float32, times
  /// the power of 100 nearest to the kernel's variance at the start.
  TORCH_ARG(std::optional<double>, jitter);
  /// q's standard deviation at the start, as a fraction of the prior's.
  TORCH_ARG(double, initial_scale) = 0.1;
};

/// A sparse variational Gaussian process. Its outputs share the kernel and the inducing points Z. It is whitened:
/// f(Z) = m(Z) + L v with L L' = K(Z, Z), and output p has q(v) = N(q_mu[:, p], S S'), S = tril(q_sqrt[p]).
class GPImpl : public BuiltIn<GPImpl, Layer> {
 public:
  explicit GPImpl(GPOptions given);

  /// The marginal normal of each output at each row of x [..., inputs].
  Distribution forward(const Tensor& x);

  [[nodiscard]] Tensor global_kl() const override;
  void reset() override;
  [[nodiscard]] std::string describe() const override;

  GPOptions options;
  std::shared_ptr<kernels::Kernel> kernel;
  std::shared_ptr<means::MeanFunction> mean;
  Parameter inducing_points;  ///< [inducing, inputs]
  Parameter q_mu;             ///< [inducing, outputs]
  Parameter q_sqrt;           ///< [outputs, inducing, inducing]; only the lower triangles are read

 private:
  void build(const Tensor& x);
  [[nodiscard]] Tensor jitter() const;

  Tensor offset_;
  Tensor jitter_scale_;
  uint64_t seed_ = new_seed();
};
TORCH_MODULE(GP);

}  // namespace credence::layers
