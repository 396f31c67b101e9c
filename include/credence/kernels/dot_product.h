#pragma once

#include <credence/kernels/kernel.h>

namespace credence::kernels {

struct LinearOptions {
  /// One for each input, or one for all. By default each input starts with an equal share of the function's variance.
  TORCH_ARG(std::vector<double>, variance);
  TORCH_ARG(std::vector<int64_t>, active_dims);
};

/// sum_d variance_d a_d b_d
class LinearImpl : public BuiltIn<LinearImpl, Formula> {
 public:
  explicit LinearImpl(LinearOptions given = {});
  void reset() override;
  [[nodiscard]] const std::vector<int64_t>& active_dims() const override { return options.active_dims(); }

  LinearOptions options;
  Parameter variance;

 private:
  [[nodiscard]] Tensor covariances(const Tensor& a, const Tensor& b) const override;
  [[nodiscard]] Tensor variances(const Tensor& x) const override;
  [[nodiscard]] int64_t noise_count(int64_t columns) const override;
  [[nodiscard]] Tensor random_features(const Tensor& x, const Tensor& noise) const override;
  void initialize(const Tensor& rows, double function_variance) override;
  void check_columns(int64_t columns) const override;
};
TORCH_MODULE(Linear);

struct PolynomialOptions {
  /* implicit */ PolynomialOptions(int64_t degree = 3) : degree_(degree) {}
  TORCH_ARG(int64_t, degree);
  /// One for each input, or one for all.
  TORCH_ARG(std::vector<double>, variance);
  TORCH_ARG(std::optional<double>, offset);
  TORCH_ARG(std::vector<int64_t>, active_dims);
};

/// (sum_d variance_d a_d b_d + offset)^degree
class PolynomialImpl : public BuiltIn<PolynomialImpl, Formula> {
 public:
  explicit PolynomialImpl(PolynomialOptions given = {});
  void reset() override;
  [[nodiscard]] const std::vector<int64_t>& active_dims() const override { return options.active_dims(); }
  [[nodiscard]] std::string describe() const override;

  PolynomialOptions options;
  Parameter variance;
  Parameter offset;

 private:
  [[nodiscard]] Tensor covariances(const Tensor& a, const Tensor& b) const override;
  [[nodiscard]] Tensor variances(const Tensor& x) const override;
  [[nodiscard]] int64_t noise_count(int64_t columns) const override;
  [[nodiscard]] Tensor random_features(const Tensor& x, const Tensor& noise) const override;
  void initialize(const Tensor& rows, double function_variance) override;
  void check_columns(int64_t columns) const override;
};
TORCH_MODULE(Polynomial);

struct ArcCosineOptions {
  /* implicit */ ArcCosineOptions(int64_t order = 0) : order_(order) {}
  /// 0, 1 or 2, for steps, rectified lines or rectified squares.
  TORCH_ARG(int64_t, order);
  TORCH_ARG(std::optional<double>, variance);
  /// One for each input, or one for all.
  TORCH_ARG(std::vector<double>, weight_variances);
  TORCH_ARG(double, bias_variance) = 1;
  TORCH_ARG(std::vector<int64_t>, active_dims);
};

/// An infinitely wide hidden layer: 2 variance E g(w.a + c) g(w.b + c), where g(t) is t^order for positive t and
/// otherwise zero, w ~ N(0, weight_variances) and c ~ N(0, bias_variance).
class ArcCosineImpl : public BuiltIn<ArcCosineImpl, Formula> {
 public:
  explicit ArcCosineImpl(ArcCosineOptions given = {});
  void reset() override;
  [[nodiscard]] const std::vector<int64_t>& active_dims() const override { return options.active_dims(); }
  [[nodiscard]] std::string describe() const override;

  ArcCosineOptions options;
  Parameter variance;
  Parameter weight_variances;
  Parameter bias_variance;

 private:
  [[nodiscard]] Tensor covariances(const Tensor& a, const Tensor& b) const override;
  [[nodiscard]] Tensor variances(const Tensor& x) const override;
  [[nodiscard]] int64_t noise_count(int64_t columns) const override;
  [[nodiscard]] Tensor random_features(const Tensor& x, const Tensor& noise) const override;
  void initialize(const Tensor& rows, double function_variance) override;
  void check_columns(int64_t columns) const override;
  /// The variance at x if `variance` were 1.
  [[nodiscard]] Tensor growth(const Tensor& x) const;
};
TORCH_MODULE(ArcCosine);

}  // namespace credence::kernels
