#pragma once

#include <credence/kernels/kernel.h>

namespace credence::kernels {

struct StationaryOptions {
  /// One for each input, or one for all. By default each starts from the spread of its input.
  TORCH_ARG(std::vector<double>, lengthscales);
  /// By default that of the targets in a model's last GP, and otherwise 1.
  TORCH_ARG(std::optional<double>, variance);
  /// The columns that it reads; by default all.
  TORCH_ARG(std::vector<int64_t>, active_dims);
};

/// k(a, b) = variance profile(r^2), where r^2 = sum_d ((a_d - b_d) / lengthscales_d)^2.
class Stationary : public Formula {
 public:
  /// A profile is E w exp(-s^2 r^2 / 2), a mixture of squared exponentials. These are draws [..., count, 1] of s and
  /// w. An undefined one is 1.
  struct Mixing {
    Tensor scale;
    Tensor weight;
  };

  explicit Stationary(StationaryOptions options);

  /// Must be 1 at zero.
  [[nodiscard]] virtual Tensor profile(const Tensor& squared_distance) const = 0;
  /// Only random features need these two. The noise is standard normal, [..., count, mixing_width()].
  [[nodiscard]] virtual int64_t mixing_width() const;
  [[nodiscard]] virtual Mixing mixing(const Tensor& /*noise*/) const { return {}; }
  [[nodiscard]] const std::vector<int64_t>& active_dims() const override { return options.active_dims(); }

  StationaryOptions options;
  Parameter lengthscales;
  Parameter variance;

 protected:
  void declare_parameters();

  [[nodiscard]] Tensor covariances(const Tensor& a, const Tensor& b) const override;
  [[nodiscard]] Tensor variances(const Tensor& /*x*/) const override { return variance.value(); }
  [[nodiscard]] int64_t noise_count(int64_t columns) const override { return columns + 1 + mixing_width(); }
  [[nodiscard]] Tensor random_features(const Tensor& x, const Tensor& noise) const override;
  void initialize(const Tensor& rows, double function_variance) override;
  void check_columns(int64_t columns) const override { check_per_column(lengthscales, columns); }

 private:
  friend class PeriodicImpl;

  // For points that have been divided by the lengthscales.
  [[nodiscard]] Tensor scaled_covariances(const Tensor& a, const Tensor& b) const;
  [[nodiscard]] Tensor scaled_features(const Tensor& x, const Tensor& noise) const;
};

/// A stationary kernel that has no parameters of its own.
template <class Derived>
class Profiled : public BuiltIn<Derived, Stationary> {
 public:
  explicit Profiled(StationaryOptions options) : BuiltIn<Derived, Stationary>(std::move(options)) {
    this->declare_parameters();
  }
  void reset() override { this->declare_parameters(); }
};

/// exp(-r^2 / 2)
struct SquaredExponentialImpl : Profiled<SquaredExponentialImpl> {
  explicit SquaredExponentialImpl(StationaryOptions options = {});
  [[nodiscard]] Tensor profile(const Tensor& squared_distance) const override;
  [[nodiscard]] int64_t mixing_width() const override { return 0; }
};
TORCH_MODULE(SquaredExponential);

/// exp(-r)
struct Matern12Impl : Profiled<Matern12Impl> {
  explicit Matern12Impl(StationaryOptions options = {});
  [[nodiscard]] Tensor profile(const Tensor& squared_distance) const override;
  [[nodiscard]] int64_t mixing_width() const override { return 1; }
  [[nodiscard]] Mixing mixing(const Tensor& noise) const override;
};
TORCH_MODULE(Matern12);

/// (1 + s) exp(-s), with s = sqrt(3) r
struct Matern32Impl : Profiled<Matern32Impl> {
  explicit Matern32Impl(StationaryOptions options = {});
  [[nodiscard]] Tensor profile(const Tensor& squared_distance) const override;
  [[nodiscard]] int64_t mixing_width() const override { return 3; }
  [[nodiscard]] Mixing mixing(const Tensor& noise) const override;
};
TORCH_MODULE(Matern32);

/// (1 + s + s^2 / 3) exp(-s), with s = sqrt(5) r
struct Matern52Impl : Profiled<Matern52Impl> {
  explicit Matern52Impl(StationaryOptions options = {});
  [[nodiscard]] Tensor profile(const Tensor& squared_distance) const override;
  [[nodiscard]] int64_t mixing_width() const override { return 5; }
  [[nodiscard]] Mixing mixing(const Tensor& noise) const override;
};
TORCH_MODULE(Matern52);

/// exp(-r / 2)
struct ExponentialImpl : Profiled<ExponentialImpl> {
  explicit ExponentialImpl(StationaryOptions options = {});
  [[nodiscard]] Tensor profile(const Tensor& squared_distance) const override;
  [[nodiscard]] int64_t mixing_width() const override { return 1; }
  [[nodiscard]] Mixing mixing(const Tensor& noise) const override;
};
TORCH_MODULE(Exponential);

/// (1 + r^2 / (2 alpha))^-alpha
class RationalQuadraticImpl : public BuiltIn<RationalQuadraticImpl, Stationary> {
 public:
  explicit RationalQuadraticImpl(StationaryOptions options = {}, double first_alpha = 1);
  void reset() override;
  [[nodiscard]] Tensor profile(const Tensor& squared_distance) const override;
  [[nodiscard]] int64_t mixing_width() const override { return 3; }
  [[nodiscard]] Mixing mixing(const Tensor& noise) const override;
  [[nodiscard]] double first_alpha() const { return first_alpha_; }

  Parameter alpha;

 private:
  void initialize(const Tensor& rows, double function_variance) override;

  double first_alpha_;
};
TORCH_MODULE(RationalQuadratic);

}  // namespace credence::kernels
