#pragma once

#include <credence/kernels/stationary.h>

namespace credence::kernels {

struct PeriodicOptions {
  /// SquaredExponential by default. It holds the variance and the lengthscales.
  TORCH_ARG(Shared<Stationary>, base_kernel);
  /// One for each input, or one for all. By default each starts at the targets' strongest cycle along its input, or
  /// if they have none at twice that input's range.
  TORCH_ARG(std::vector<double>, period);
  /// By default those of the base.
  TORCH_ARG(std::vector<int64_t>, active_dims);
};

/// The base kernel at r^2 = sum_d (sin(pi (a_d - b_d) / period_d) / lengthscales_d)^2.
class PeriodicImpl : public BuiltIn<PeriodicImpl, Formula> {
 public:
  explicit PeriodicImpl(PeriodicOptions given = {});
  explicit PeriodicImpl(const Shared<Stationary>& base_kernel);
  void reset() override;
  [[nodiscard]] const std::vector<int64_t>& active_dims() const override;
  [[nodiscard]] bool has_values() const override;

  PeriodicOptions options;
  Parameter period;

 private:
  [[nodiscard]] Tensor covariances(const Tensor& a, const Tensor& b) const override;
  [[nodiscard]] Tensor variances(const Tensor& x) const override;
  [[nodiscard]] int64_t noise_count(int64_t columns) const override;
  [[nodiscard]] Tensor random_features(const Tensor& x, const Tensor& noise) const override;
  void initialize(const Tensor& rows, double function_variance) override;
  void initialize_from_targets(const Tensor& rows, const Tensor& targets) override;
  void check_columns(int64_t columns) const override;
  /// Points [..., n, 2 d] whose distance is r.
  [[nodiscard]] Tensor on_circles(const Tensor& x) const;
};
TORCH_MODULE(Periodic);

/// variance cos(2 pi sum_d (a_d - b_d) / lengthscales_d). The lengthscales are periods, and start as Periodic's do.
/// Given ones may be negative.
class CosineImpl : public BuiltIn<CosineImpl, Formula> {
 public:
  explicit CosineImpl(StationaryOptions given = {});
  void reset() override;
  [[nodiscard]] const std::vector<int64_t>& active_dims() const override { return options.active_dims(); }

  StationaryOptions options;
  Parameter lengthscales;
  Parameter variance;

 private:
  [[nodiscard]] Tensor covariances(const Tensor& a, const Tensor& b) const override;
  [[nodiscard]] Tensor variances(const Tensor& x) const override;
  [[nodiscard]] int64_t noise_count(int64_t columns) const override;
  [[nodiscard]] Tensor random_features(const Tensor& x, const Tensor& noise) const override;
  void initialize(const Tensor& rows, double function_variance) override;
  void initialize_from_targets(const Tensor& rows, const Tensor& targets) override;
  void check_columns(int64_t columns) const override;
  [[nodiscard]] Tensor angle(const Tensor& x) const;
};
TORCH_MODULE(Cosine);

}  // namespace credence::kernels
