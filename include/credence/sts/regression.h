#pragma once

#include <credence/sts/component.h>

namespace credence::sts {

struct RegressionOptions {
  /// Those of the regressors that it reads; by default all.
  TORCH_ARG(std::vector<int64_t>, columns);
};

/// regressors . weights. It has no state.
class RegressionImpl : public BuiltIn<RegressionImpl, Component> {
 public:
  explicit RegressionImpl(RegressionOptions options = {});

  void reset() override;
  [[nodiscard]] std::string kind() const override { return "regression"; }
  [[nodiscard]] bool reads_regressors() const override { return true; }
  [[nodiscard]] std::vector<Unknown> unknowns(const Units& units) const override;
  [[nodiscard]] Effect effect(const Values& values, const Steps& steps) const override;

  RegressionOptions options;
  Parameter weights;
};
TORCH_MODULE(Regression);

/// The same with a regularised horseshoe prior, which takes most weights to be near zero:
///
///     weights = unit standard_weights s / sqrt(1 + (s / 2)^2),   s = global_scale local_scales
///
/// where `unit` is the series' standard deviation over each column's. The weights are reported as "weights".
class SparseRegressionImpl : public BuiltIn<SparseRegressionImpl, Component> {
 public:
  explicit SparseRegressionImpl(RegressionOptions options = {});

  void reset() override;
  [[nodiscard]] std::string kind() const override { return "sparse_regression"; }
  [[nodiscard]] bool reads_regressors() const override { return true; }
  [[nodiscard]] std::vector<Unknown> unknowns(const Units& units) const override;
  [[nodiscard]] Effect effect(const Values& values, const Steps& steps) const override;
  [[nodiscard]] Values derived(const Values& values) const override;
  [[nodiscard]] Values typical(const Values& draws) const override;

  RegressionOptions options;
  Parameter standard_weights;  ///< with the prior Normal(0, 1)
  Parameter local_scales;      ///< HalfCauchy(0, 1)
  Parameter global_scale;      ///< HalfCauchy(0, 0.1); a narrower one is sparser

 private:
  Parameter unit_;
};
TORCH_MODULE(SparseRegression);

struct DynamicRegressionOptions {
  /// Those of the regressors that it reads; by default all.
  TORCH_ARG(std::vector<int64_t>, columns);
  /// Whether nothing is known of the first weights. Otherwise each is normal about zero, and so wide that its column
  /// alone may give ten times the series. That also suits columns that are collinear, or that a network makes.
  TORCH_ARG(bool, diffuse) = false;
};

/// regressors . weights, where the weights are its states, and each is a random walk.
class DynamicRegressionImpl : public BuiltIn<DynamicRegressionImpl, Component> {
 public:
  explicit DynamicRegressionImpl(DynamicRegressionOptions options = {});

  void reset() override;
  [[nodiscard]] std::string kind() const override { return "dynamic_regression"; }
  [[nodiscard]] bool reads_regressors() const override { return true; }
  [[nodiscard]] std::vector<Unknown> unknowns(const Units& units) const override;
  [[nodiscard]] Dynamics dynamics(const Values& values, const at::TensorOptions& like) const override;
  [[nodiscard]] Effect effect(const Values& values, const Steps& steps) const override;

  DynamicRegressionOptions options;
  Parameter drift_scales;  ///< one for each column

 private:
  Parameter initial_scales_;
};
TORCH_MODULE(DynamicRegression);

}  // namespace credence::sts
