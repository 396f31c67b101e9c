#pragma once

#include <credence/kernels/kernel.h>

namespace credence::kernels {

struct CoregionOptions {
  /* implicit */ CoregionOptions(int64_t output_dim) : output_dim_(output_dim) {}
  /// The number of tasks.
  TORCH_ARG(int64_t, output_dim);
  TORCH_ARG(int64_t, rank) = 1;
  /// The column that holds the task; by default the only one.
  TORCH_ARG(std::vector<int64_t>, active_dims);
};

/// B[a, b], where a and b are indices of tasks and B = W W' + diag(kappa).
class CoregionImpl : public BuiltIn<CoregionImpl, Formula> {
 public:
  explicit CoregionImpl(CoregionOptions given);
  void reset() override;
  [[nodiscard]] const std::vector<int64_t>& active_dims() const override { return options.active_dims(); }
  [[nodiscard]] std::string describe() const override;
  /// B, [output_dim, output_dim].
  [[nodiscard]] Tensor output_covariance() const;

  CoregionOptions options;
  Parameter w;      ///< [output_dim, rank]
  Parameter kappa;  ///< [output_dim]

 private:
  [[nodiscard]] Tensor covariances(const Tensor& a, const Tensor& b) const override;
  [[nodiscard]] Tensor variances(const Tensor& x) const override;
  [[nodiscard]] int64_t noise_count(int64_t columns) const override;
  [[nodiscard]] Tensor random_features(const Tensor& x, const Tensor& noise) const override;
  void initialize(const Tensor& rows, double function_variance) override;
  void check_columns(int64_t columns) const override;
  [[nodiscard]] Tensor rounded(const Tensor& points) const override;
  [[nodiscard]] Tensor tasks(const Tensor& x) const;
};
TORCH_MODULE(Coregion);

}  // namespace credence::kernels
