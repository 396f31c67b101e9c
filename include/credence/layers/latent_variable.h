#pragma once

#include <credence/core/tensor_group.h>
#include <credence/layers/sequential.h>

namespace credence::layers {

struct LatentVariableOptions {
  /* implicit */ LatentVariableOptions(int64_t size) : size_(size) {}
  TORCH_ARG(int64_t, size);
  /// N(0, I) by default.
  TORCH_ARG(std::optional<Distribution>, prior);
  /// Any module that makes a row's posterior from one vector: its input, then its targets. It gives a distribution
  /// over [size], or a tensor that is read as IndependentNormal(size) would.
  TORCH_ARG(std::optional<Stage>, encoder);
  /// With false the output is the latent columns alone, and the input is taken for the data that they are to explain:
  /// an encoder sees only that, and without one the posteriors start at its principal components.
  TORCH_ARG(bool, keep_input) = true;
};

/// Appends latent columns to its input [rows, d]. Without an encoder each training row has its own independent normal
/// posterior, found by the row's index, so shuffling and minibatches are safe. Everywhere but in a loss, the prior is
/// used.
class LatentVariableImpl : public BuiltIn<LatentVariableImpl, Layer> {
 public:
  explicit LatentVariableImpl(LatentVariableOptions options);

  Tensor forward(const Tensor& x);
  /// Of every training row, if there is no encoder.
  [[nodiscard]] Distribution posterior() const;
  /// By the encoder, of any rows of this layer's input and the model's targets.
  [[nodiscard]] Distribution posterior(const Tensor& x, const TensorGroup& y = {}) const;

  /// A different count means different data, so the posteriors start afresh.
  void set_row_count(int64_t rows) override;
  [[nodiscard]] bool is_pure() const override { return BuiltIn::is_pure() && is_pure_prior(options.prior()); }
  void reset() override;
  [[nodiscard]] std::string describe() const override;

  LatentVariableOptions options;
  Parameter loc;    ///< [training rows, size]; absent with an encoder
  Parameter scale;  ///< likewise

 private:
  [[nodiscard]] Distribution posterior_of(const Tensor& rows) const;
  [[nodiscard]] Tensor draw_latents(const Tensor& input);
  void start_from(const Tensor& means);

  std::shared_ptr<SequentialImpl> encoder_;
  uint64_t seed_ = new_seed();
};
TORCH_MODULE(LatentVariable);

}  // namespace credence::layers
