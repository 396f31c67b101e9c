#pragma once

#include <credence/kernels/kernel.h>
#include <torch/arg.h>
#include <torch/nn/pimpl.h>

namespace credence::kernels {

struct StationaryOptions {
  /// One for each input, or one for all. By default each starts from the spread of its input.
  TORCH_ARG(std::vector<double>, lengthscales);
  /// By default that of the targets in a model's last GP, and otherwise 1.
  TORCH_ARG(std::optional<double>, variance);
};

/// k(a, b) = variance profile(r^2), where r^2 = sum_d ((a_d - b_d) / lengthscales_d)^2.
class Stationary : public Kernel {
 public:
  explicit Stationary(StationaryOptions options);

  [[nodiscard]] Tensor matrix(const Tensor& a, const Tensor& b) override;
  [[nodiscard]] Tensor diagonal(const Tensor& x) override;
  void build(const Tensor& x, double function_variance) override;
  /// Must be 1 at zero.
  [[nodiscard]] virtual Tensor profile(const Tensor& squared_distance) const = 0;

  StationaryOptions options;
  Parameter lengthscales;
  Parameter variance;

 protected:
  void declare_parameters();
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
};
TORCH_MODULE(SquaredExponential);

/// exp(-r)
struct Matern12Impl : Profiled<Matern12Impl> {
  explicit Matern12Impl(StationaryOptions options = {});
  [[nodiscard]] Tensor profile(const Tensor& squared_distance) const override;
};
TORCH_MODULE(Matern12);

/// (1 + s) exp(-s), with s = sqrt(3) r
struct Matern32Impl : Profiled<Matern32Impl> {
  explicit Matern32Impl(StationaryOptions options = {});
  [[nodiscard]] Tensor profile(const Tensor& squared_distance) const override;
};
TORCH_MODULE(Matern32);

/// (1 + s + s^2 / 3) exp(-s), with s = sqrt(5) r
struct Matern52Impl : Profiled<Matern52Impl> {
  explicit Matern52Impl(StationaryOptions options = {});
  [[nodiscard]] Tensor profile(const Tensor& squared_distance) const override;
};
TORCH_MODULE(Matern52);

}  // namespace credence::kernels
