#pragma once

#include <credence/layers/layer.h>

namespace credence::layers {

enum class Covariance : uint8_t { kDiagonal, kFull };

struct GaussianMixtureOptions {
  /* implicit */ GaussianMixtureOptions(int64_t components) : components_(components) {}
  TORCH_ARG(int64_t, components);
  TORCH_ARG(Covariance, covariance) = Covariance::kDiagonal;
};

/// A density over rows [n, d], which starts from k-means. Its output is one distribution, whatever the input.
///
/// Component k has the standard deviations s = scale[k] + floor, where the floor is at most 1e-4 of each column's
/// spread, so that no component collapses on repeated points. With full covariance its Cholesky factor is
/// diag(s) (I + C), where C is the part of shear[k] below the diagonal. Its mean is loc[k], but where build finds a
/// column with a spread below 0.1, loc counts in that spread. distribution() always has the data's units.
class GaussianMixtureImpl : public BuiltIn<GaussianMixtureImpl, Layer> {
 public:
  explicit GaussianMixtureImpl(const GaussianMixtureOptions& options);

  Distribution forward(const Tensor& x);
  /// A dist::MixtureSameFamily.
  [[nodiscard]] Distribution distribution() const;
  /// Replaces every value. `root` holds Cholesky factors, or standard deviations [components, d]. The floor comes from
  /// `spread` [d], and is lowered where a component is narrower than twice that.
  void initialize(const Tensor& log_weights, const Tensor& means, const Tensor& root, const Tensor& spread);

  void reset() override;
  [[nodiscard]] std::string describe() const override;

  GaussianMixtureOptions options;
  Parameter logits;  ///< [components]
  Parameter loc;     ///< [components, d]
  Parameter scale;   ///< [components, d]
  Parameter shear;   ///< [components, d, d]; only with full covariance

 private:
  void build(const Tensor& points, const Tensor& all_points);

  bool is_full_;
  Tensor floor_;  ///< [d], negated for a column in which loc counts in the spread
  uint64_t seed_ = new_seed();
};
TORCH_MODULE(GaussianMixture);

}  // namespace credence::layers
