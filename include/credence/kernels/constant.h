#pragma once

#include <credence/kernels/kernel.h>

namespace credence::kernels {

struct VarianceOptions {
  TORCH_ARG(std::optional<double>, variance);
};

/// A kernel whose values do not depend on where the points are.
class Flat : public Formula {
 public:
  explicit Flat(VarianceOptions given);
  [[nodiscard]] const std::vector<int64_t>& active_dims() const override;

  VarianceOptions options;
  Parameter variance;

 protected:
  void declare_parameters();
  [[nodiscard]] Tensor variances(const Tensor& x) const override;
  void initialize(const Tensor& rows, double function_variance) override;
};

/// The variance, for any two points.
class ConstantImpl : public BuiltIn<ConstantImpl, Flat> {
 public:
  explicit ConstantImpl(VarianceOptions given = {});
  void reset() override { declare_parameters(); }

 private:
  [[nodiscard]] Tensor covariances(const Tensor& a, const Tensor& b) const override;
  [[nodiscard]] int64_t noise_count(int64_t columns) const override;
  [[nodiscard]] Tensor random_features(const Tensor& x, const Tensor& noise) const override;
};
TORCH_MODULE(Constant);

/// variance I if a.is_same(b), and otherwise zero. Noise is no function of x, so its random features are zero.
class WhiteImpl : public BuiltIn<WhiteImpl, Flat> {
 public:
  explicit WhiteImpl(VarianceOptions given = {});
  void reset() override { declare_parameters(); }

 private:
  [[nodiscard]] Tensor covariances(const Tensor& a, const Tensor& b) const override;
  [[nodiscard]] int64_t noise_count(int64_t columns) const override;
  [[nodiscard]] Tensor random_features(const Tensor& x, const Tensor& noise) const override;
};
TORCH_MODULE(White);

}  // namespace credence::kernels
