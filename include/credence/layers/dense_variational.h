#pragma once

#include <credence/layers/variational.h>

namespace credence::layers {

struct DenseVariationalOptions : ChainedWeightOptions<DenseVariationalOptions> {
  /* implicit */ DenseVariationalOptions(int64_t units) : units_(units) {}
  TORCH_ARG(int64_t, units);
};

/// A dense layer, from [..., inputs] to [..., units], whose weights have a posterior.
class DenseVariationalImpl : public BuiltIn<DenseVariationalImpl, VariationalLayer> {
 public:
  explicit DenseVariationalImpl(DenseVariationalOptions options);

  Tensor forward(const Tensor& x);
  [[nodiscard]] bool is_pure() const override { return BuiltIn::is_pure() && is_pure_prior(options.prior()); }
  void reset() override;
  [[nodiscard]] std::string describe() const override;

  DenseVariationalOptions options;

 private:
  [[nodiscard]] const WeightOptions& weight_options() const override { return options; }
  [[nodiscard]] Tensor apply_weights(const Tensor& x, const Tensor& weights) const override;
};
TORCH_MODULE(DenseVariational);

// TensorFlow Probability's names, each for one estimator.
// NOLINTBEGIN(readability-identifier-naming): they read as layers
inline DenseVariational DenseReparameterization(DenseVariationalOptions options) {
  return DenseVariational(options.estimator(Estimator::kReparameterization));
}
inline DenseVariational DenseLocalReparameterization(DenseVariationalOptions options) {
  return DenseVariational(options.estimator(Estimator::kLocalReparameterization));
}
inline DenseVariational DenseFlipout(DenseVariationalOptions options) {
  return DenseVariational(options.estimator(Estimator::kFlipout));
}
// NOLINTEND(readability-identifier-naming)

}  // namespace credence::layers
