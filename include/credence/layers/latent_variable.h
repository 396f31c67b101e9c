#pragma once

#include <credence/layers/layer.h>

namespace credence::layers {

struct LatentVariableOptions {
  /* implicit */ LatentVariableOptions(int64_t size) : size_(size) {}
  TORCH_ARG(int64_t, size);
  /// N(0, I) by default.
  TORCH_ARG(std::optional<Distribution>, prior);
};

/// Appends latent columns to its input [rows, d]. Each training row has its own independent normal posterior, found
/// by the row's index, so shuffling and minibatches are safe. Everywhere but in a loss, the prior is used.
class LatentVariableImpl : public BuiltIn<LatentVariableImpl, Layer> {
 public:
  explicit LatentVariableImpl(LatentVariableOptions options);

  Tensor forward(const Tensor& x);
  /// Of every training row.
  [[nodiscard]] Distribution posterior() const;

  /// A different count means different data, so the posteriors start afresh.
  void set_row_count(int64_t rows) override;
  [[nodiscard]] bool is_pure() const override { return BuiltIn::is_pure() && is_pure_prior(options.prior()); }
  void reset() override;
  [[nodiscard]] std::string describe() const override;

  LatentVariableOptions options;
  Parameter loc;    ///< [training rows, size]
  Parameter scale;  ///< [training rows, size]

 private:
  [[nodiscard]] Distribution posterior_of(const Tensor& rows) const;

  uint64_t seed_ = new_seed();
};
TORCH_MODULE(LatentVariable);

}  // namespace credence::layers
