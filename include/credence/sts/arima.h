#pragma once

#include <credence/sts/component.h>

namespace credence::sts {

struct ArimaOptions {
  ArimaOptions(int64_t p, int64_t d, int64_t q) : ar_(p), differences_(d), ma_(q) {}
  TORCH_ARG(int64_t, ar);
  TORCH_ARG(int64_t, differences);
  TORCH_ARG(int64_t, ma);
  // The same three at multiples of the period.
  TORCH_ARG(int64_t, seasonal_ar) = 0;
  TORCH_ARG(int64_t, seasonal_differences) = 0;
  TORCH_ARG(int64_t, seasonal_ma) = 0;
  TORCH_ARG(int64_t, period) = 1;
  /// Whether the differenced series has a mean other than zero.
  TORCH_ARG(bool, constant) = false;

 public:
  ArimaOptions& seasonal(int64_t p, int64_t d, int64_t q, int64_t steps) {
    return seasonal_ar(p).seasonal_differences(d).seasonal_ma(q).period(steps);
  }
};

/// (1 - ar[0] B - ...) (w - mean) = (1 + ma[0] B + ...) Normal(0, noise_scale), where B is the step back and w the
/// differenced series. Seasonal polynomials in B^period multiply each side.
///
/// Each polynomial is given by its partial autocorrelations, which lie in (-1, 1), so w is always stationary and
/// invertible. The coefficients are reported as "ar", "ma", "seasonal_ar" and "seasonal_ma".
class ArimaImpl : public BuiltIn<ArimaImpl, Component> {
 public:
  explicit ArimaImpl(const ArimaOptions& options);
  ArimaImpl(int64_t p, int64_t d, int64_t q) : ArimaImpl(ArimaOptions(p, d, q)) {}

  void reset() override;
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::string kind() const override;
  [[nodiscard]] std::vector<Unknown> unknowns(const Units& units) const override;
  [[nodiscard]] Dynamics dynamics(const Values& values, const at::TensorOptions& like) const override;
  [[nodiscard]] Effect effect(const Values& values, const Steps& steps) const override;
  [[nodiscard]] Values derived(const Values& values) const override;

  ArimaOptions options;
  Parameter noise_scale;
  // Each of these exists only if the options ask for it.
  Parameter ar_partials;
  Parameter ma_partials;
  Parameter seasonal_ar_partials;
  Parameter seasonal_ma_partials;
  Parameter mean;

 private:
  /// The first states are so many past values of the component, which undo the differences.
  [[nodiscard]] int64_t lags() const;
  [[nodiscard]] int64_t arma_states() const;
  [[nodiscard]] Tensor loading(const at::TensorOptions& like) const;
};
TORCH_MODULE(Arima);

/// Arima(order, 0, 0).
struct Autoregressive : Arima {
  explicit Autoregressive(int64_t order) : Arima(ArimaOptions(order, 0, 0)) {}
};

}  // namespace credence::sts
