#pragma once

#include <credence/kernels/stationary.h>
#include <credence/layers/layer.h>
#include <credence/means/means.h>
#include <credence/parameters/shared.h>

namespace credence::layers {

/// The layer holds one latent GP for each output, unless `latents` or `mixing` is given.
struct GPOptions {
  /* implicit */ GPOptions(int64_t outputs) : outputs_(outputs) {}
  TORCH_ARG(int64_t, outputs);
  /// Whether the layer has only as many outputs as inputs, where those are fewer than `outputs`.
  TORCH_ARG(bool, narrow_to_inputs) = false;
  /// The number of inducing points; by default 100, or the number of rows if that is less.
  TORCH_ARG(std::optional<int64_t>, inducing);
  /// Their starting places [inducing, inputs], or [latents, inducing, inputs] for separate ones; by default the centres
  /// of k-means on the layer's input.
  TORCH_ARG(Tensor, inducing_points);
  /// Whether each latent GP has its own inducing points.
  TORCH_ARG(bool, separate_inducing) = false;
  /// kernels::SquaredExponential by default. Layers that are given the same kernel share it.
  TORCH_ARG(Shared<kernels::Kernel>, kernel);
  /// Whether each latent GP has its own clone of `kernel`.
  TORCH_ARG(bool, separate_kernels) = false;
  /// In place of `kernel`, one for each latent GP.
  TORCH_ARG(std::vector<Shared<kernels::Kernel>>, kernels);
  /// The outputs are trained linear mixtures of this many latent GPs.
  TORCH_ARG(std::optional<int64_t>, latents);
  /// The mixtures' starting weights [outputs, latents]; by default random, or near the targets' principal axes.
  TORCH_ARG(Tensor, mixing);
  /// By default zero, except that a model's last GP starts from the targets' mean, as a fixed constant, where that is
  /// more than two standard deviations from zero.
  TORCH_ARG(Shared<means::MeanFunction>, mean);
  /// Added to the diagonal of the inducing points' covariance. By default 1e-6 in float64 and 1e-4 in float32, times
  /// the power of 100 nearest to the kernel's variance at the start.
  TORCH_ARG(std::optional<double>, jitter);
  /// q's standard deviation at the start, as a fraction of the prior's.
  TORCH_ARG(double, initial_scale) = 0.1;
  /// Whether q is over v, where g(Z) = L v and L L' = K(Z, Z), and not over g(Z) itself.
  TORCH_ARG(bool, whiten) = true;
  /// Whether q's covariance is diagonal.
  TORCH_ARG(bool, diagonal) = false;
  /// Whether the draws that feed later layers are joint across rows. predict() needs only each row's marginal.
  TORCH_ARG(bool, full_covariance) = false;
  /// The number of random features in a pathwise sample.
  TORCH_ARG(int64_t, features) = 1024;
};

class SparsePosterior;

/// A sparse variational Gaussian process: f(x) = m(x) + g(x), or m(x) + W g(x) with mixed outputs. The latent GPs g are
/// independent, and latent l has q = N(q_mu[:, l], S S') at the inducing points Z, with S = tril(q_sqrt[l]).
class GPImpl : public BuiltIn<GPImpl, Layer> {
 public:
  /// The most rows of one joint distribution or draw. Its memory grows as their square, and its time as their cube.
  static constexpr int64_t kMostJointRows = 4096;

  explicit GPImpl(GPOptions given);

  /// The normal over the outputs at each row of x [..., inputs]. In a pathwise pass, a function's values.
  Distribution forward(const Tensor& x);
  /// Each output's normal over the rows of x [rows, inputs]: the batch is [outputs] and the event [rows]. The jitter is
  /// added to its diagonal. It leaves out the covariance between mixed outputs.
  Distribution joint(const Tensor& x);

  [[nodiscard]] Tensor global_kl() const override;
  void reset() override;
  [[nodiscard]] std::string describe() const override;

  GPOptions options;
  std::vector<std::shared_ptr<kernels::Kernel>> kernels;  ///< one for all latent GPs, or one for each
  std::shared_ptr<kernels::Kernel> kernel;                ///< the first of them
  std::shared_ptr<means::MeanFunction> mean;
  Parameter inducing_points;  ///< [inducing, inputs], or [latents, inducing, inputs]
  Parameter q_mu;             ///< [inducing, latents]
  /// [latents, inducing, inducing], of which only the lower triangles are read, or if diagonal [latents, inducing]
  Parameter q_sqrt;
  Parameter mixing;  ///< W [outputs, latents]; only with mixed outputs

 private:
  [[nodiscard]] bool is_mixed() const { return options.latents() || options.mixing().defined(); }
  [[nodiscard]] int64_t output_count() const;
  [[nodiscard]] int64_t latent_count() const;
  [[nodiscard]] bool has_separate_inducing() const;

  void check_options() const;
  void build(const Tensor& x);
  /// What the latent GPs have to explain, if that is known.
  Tensor start_mean(const Tensor& x);
  /// The same, in the latent GPs' units.
  Tensor start_units(const Tensor& residuals);
  void start_kernels(const Tensor& x, const Tensor& residuals);
  void start_q(const Tensor& x);

  /// x as [rows, inputs], after any building and checks.
  Tensor prepare(const Tensor& x);
  /// One for each run of latent GPs that share a kernel and inducing points.
  [[nodiscard]] std::vector<SparsePosterior> posteriors() const;
  [[nodiscard]] Tensor jitter() const;
  /// `values` [..., outputs] times each output's unit.
  [[nodiscard]] Tensor in_units(const Tensor& values) const;
  /// From the latent GPs' values [rows, latents] to the outputs'.
  [[nodiscard]] Tensor to_outputs(const Tensor& latent, const Tensor& rows) const;

  Tensor offset_;
  Tensor units_;         // [outputs], or empty where all are 1
  Tensor jitter_scale_;  // a scalar, or one for each kernel
  uint64_t seed_ = new_seed();
};
TORCH_MODULE(GP);

}  // namespace credence::layers
