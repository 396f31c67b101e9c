#pragma once

#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include "support/expect.h"

namespace credence::test {

inline Tensor numbers(const std::vector<double>& values) { return at::tensor(values, at::kDouble); }
inline Tensor number(double value) { return at::scalar_tensor(value, at::kDouble); }
inline Tensor noise(at::IntArrayRef shape) { return at::randn(shape, at::kDouble); }

inline Tensor nile() { return read_table("data/nile.csv").column("flow"); }
inline Tensor log_passengers() { return read_table("data/air_passengers.csv").column("passengers").log(); }

/// As in reference.py.
inline Tensor gapped_passengers() {
  return log_passengers().index_fill(0, at::tensor({20, 21, 22, 23, 24, 100, 143}, at::kLong), dist::kNaN);
}
inline Tensor waves(int64_t steps) {
  const Tensor time = at::arange(steps, at::kDouble);
  return at::stack({(0.3 * time).sin(), 1 + (0.11 * time).cos()}, 1);
}

inline sts::Sum without_noise(const Shared<sts::Component>& component) {
  return sts::Sum(sts::SumOptions({component}).observation_noise(false));
}

/// Equal up to a share of each expected value.
inline testing::AssertionResult near(const Tensor& actual, const Tensor& expected, double share) {
  if (actual.sizes() != expected.sizes()) return close(actual, expected);
  return close(actual / expected, at::ones_like(expected), share / 2);
}

/// A model with every kind of component, on a batch of two series, with three draws of its parameters.
inline sts::Sum everything(at::ScalarType dtype = at::kDouble) {
  using namespace sts;
  Sum model(SemiLocalLinearTrend(), Seasonal(SeasonalOptions(3).steps_per_season(2)), SmoothSeasonal(7.5, 2),
            Arima(ArimaOptions(1, 0, 1).seasonal(1, 0, 0, 2)), Regression(RegressionOptions().columns({1})),
            SparseRegression(), DynamicRegression(DynamicRegressionOptions().columns({0})));
  const Tensor y = gapped_passengers().slice(0, 0, 40);
  model->observe(at::stack({y, 3 * y.flip(0)}, 1).to(dtype), waves(40));
  model->set_draws(
      Draws(model->values().map([](const Tensor& v) { return at::stack({0.7 * v, v, 1.2 * v}).unsqueeze(0); })));
  return model;
}

}  // namespace credence::test
