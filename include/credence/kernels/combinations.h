#pragma once

#include <credence/kernels/kernel.h>

namespace credence::kernels {

using Kernels = std::vector<Shared<Kernel>>;

/// A kernel made of others, which see its active columns.
class Composite : public Formula {
 public:
  [[nodiscard]] virtual const Kernels& parts() const = 0;
  [[nodiscard]] bool has_values() const override;

 protected:
  void adopt_parts(const char* owner, Kernels& given);
  /// Each part's features, from its own columns of the noise.
  [[nodiscard]] std::vector<Tensor> features_of_parts(const Tensor& x, const Tensor& noise) const;
  [[nodiscard]] int64_t noise_count(int64_t columns) const override;
  void initialize_from_targets(const Tensor& rows, const Tensor& targets) override;
  [[nodiscard]] Tensor rounded(const Tensor& points) const override;
};

struct CombinationOptions {
  /* implicit */ CombinationOptions(Kernels kernels) : kernels_(std::move(kernels)) {}
  TORCH_ARG(Kernels, kernels);
  TORCH_ARG(std::vector<int64_t>, active_dims);
};

/// A sum or a product.
class Combination : public Composite {
 public:
  Combination(CombinationOptions given, bool is_product) : options(std::move(given)), is_product_(is_product) {}
  [[nodiscard]] const Kernels& parts() const override { return options.kernels(); }
  [[nodiscard]] const std::vector<int64_t>& active_dims() const override { return options.active_dims(); }

  CombinationOptions options;

 private:
  [[nodiscard]] Tensor covariances(const Tensor& a, const Tensor& b) const override;
  [[nodiscard]] Tensor variances(const Tensor& x) const override;
  [[nodiscard]] Tensor random_features(const Tensor& x, const Tensor& noise) const override;
  void initialize(const Tensor& rows, double function_variance) override;
  [[nodiscard]] Tensor combine(const std::vector<Tensor>& values) const;

  bool is_product_;
};

/// Its parts start with equal shares of the variance.
struct SumImpl : BuiltIn<SumImpl, Combination> {
  explicit SumImpl(CombinationOptions given);
  template <std::convertible_to<Shared<Kernel>>... More>
  SumImpl(const Shared<Kernel>& first, const Shared<Kernel>& second, const More&... more)
      : SumImpl(Kernels{first, second, more...}) {}
  void reset() override;
};
TORCH_MODULE(Sum);

/// Its first part starts with the variance, and the others with 1.
struct ProductImpl : BuiltIn<ProductImpl, Combination> {
  explicit ProductImpl(CombinationOptions given);
  template <std::convertible_to<Shared<Kernel>>... More>
  ProductImpl(const Shared<Kernel>& first, const Shared<Kernel>& second, const More&... more)
      : ProductImpl(Kernels{first, second, more...}) {}
  void reset() override;
};
TORCH_MODULE(Product);

/// a + b + c is one Sum of three parts, and likewise for products.
Sum operator+(const Shared<Kernel>& a, const Shared<Kernel>& b);
Product operator*(const Shared<Kernel>& a, const Shared<Kernel>& b);

/// Any kernel, on some of the columns.
struct ActiveDimsImpl : BuiltIn<ActiveDimsImpl, Combination> {
  ActiveDimsImpl(const Shared<Kernel>& kernel, std::vector<int64_t> columns);
  void reset() override;
};
struct ActiveDims : torch::nn::ModuleHolder<ActiveDimsImpl> {
  // Unlike a holder's own constructor, it takes a list in braces.
  ActiveDims(const Shared<Kernel>& kernel, std::vector<int64_t> columns)
      : ModuleHolder(std::make_shared<ActiveDimsImpl>(kernel, std::move(columns))) {}
};

struct ChangePointsOptions {
  explicit ChangePointsOptions(Kernels kernels) : kernels_(std::move(kernels)) {}
  /// From left to right.
  TORCH_ARG(Kernels, kernels);
  /// One fewer than the kernels. By default they start where they divide the rows equally.
  TORCH_ARG(std::vector<double>, locations);
  /// One for each location, or one for all.
  TORCH_ARG(std::vector<double>, steepness);
  /// Which of the active columns the locations lie along.
  TORCH_ARG(int64_t, switch_dim) = 0;
  TORCH_ARG(std::vector<int64_t>, active_dims);
};

/// sum_i w_i(a) w_i(b) k_i(a, b). With s_i(x) = sigmoid(steepness_i (x - location_i)) for the locations in order,
/// w_i = s_(i-1) (1 - s_i).
class ChangePointsImpl : public BuiltIn<ChangePointsImpl, Composite> {
 public:
  explicit ChangePointsImpl(ChangePointsOptions given);
  template <std::convertible_to<Shared<Kernel>>... More>
  ChangePointsImpl(const Shared<Kernel>& first, const Shared<Kernel>& second, const More&... more)
      : ChangePointsImpl(ChangePointsOptions({first, second, more...})) {}
  void reset() override;
  [[nodiscard]] const Kernels& parts() const override { return options.kernels(); }
  [[nodiscard]] const std::vector<int64_t>& active_dims() const override { return options.active_dims(); }

  ChangePointsOptions options;
  Parameter locations;
  Parameter steepness;

 private:
  [[nodiscard]] Tensor covariances(const Tensor& a, const Tensor& b) const override;
  [[nodiscard]] Tensor variances(const Tensor& x) const override;
  [[nodiscard]] Tensor random_features(const Tensor& x, const Tensor& noise) const override;
  void initialize(const Tensor& rows, double function_variance) override;
  void check_columns(int64_t columns) const override;
  /// Each w_i, as [..., n, 1].
  [[nodiscard]] std::vector<Tensor> weights(const Tensor& x) const;
};
TORCH_MODULE(ChangePoints);

}  // namespace credence::kernels
