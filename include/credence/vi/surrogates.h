#pragma once

#include <credence/layers/flow.h>
#include <credence/vi/surrogate.h>

namespace credence::surrogates {

/// One point. Training it finds the mode in unconstrained space, the Jacobian included.
class PointMassImpl : public BuiltIn<PointMassImpl, Surrogate> {
 public:
  PointMassImpl() { PointMassImpl::reset(); }

  void reset() override { declare_frame(/*has_scale=*/false); }
  [[nodiscard]] Distribution distribution() const override;
  [[nodiscard]] int64_t noise_size() const override { return 0; }

 private:
  [[nodiscard]] Draw standardised_draws(const Tensor& noise) const override;
};
TORCH_MODULE(PointMass);

/// Independent normals.
class MeanFieldImpl : public BuiltIn<MeanFieldImpl, Surrogate> {
 public:
  MeanFieldImpl() { MeanFieldImpl::reset(); }

  void reset() override { declare_frame(); }
  [[nodiscard]] Distribution distribution() const override;

 private:
  [[nodiscard]] Draw standardised_draws(const Tensor& noise) const override;
};
TORCH_MODULE(MeanField);

/// A normal with any covariance: basis (loc + diag(scale) (I + lower / sqrt D) noise).
class FullCovarianceImpl : public BuiltIn<FullCovarianceImpl, Surrogate> {
 public:
  FullCovarianceImpl() { FullCovarianceImpl::reset(); }

  void reset() override;
  [[nodiscard]] Distribution distribution() const override;
  void recentre() override;

  Tensor basis;     ///< [D, D], lower triangular: the correlations that recentre() has taken over
  Parameter lower;  ///< [D, D], read below its diagonal

 private:
  void build_rest() override;
  [[nodiscard]] Tensor below() const;
  [[nodiscard]] Tensor triangle() const;
  [[nodiscard]] Draw standardised_draws(const Tensor& noise) const override;
};
TORCH_MODULE(FullCovariance);

/// A normal with covariance diag(scale^2) + factor diag(gain^2) factor', which costs D rank^2.
class LowRankImpl : public BuiltIn<LowRankImpl, Surrogate> {
 public:
  /// A rank above D counts as D.
  explicit LowRankImpl(int64_t rank = 8);

  void reset() override;
  [[nodiscard]] Distribution distribution() const override;
  void recentre() override;
  [[nodiscard]] int64_t noise_size() const override { return dimension() + factor.raw().sizes().back(); }
  [[nodiscard]] std::string describe() const override;

  Parameter factor;    ///< [D, rank]
  Parameter log_gain;  ///< [rank]: it lets a column grow by factors, as a long ridge needs

 private:
  void build_rest() override;
  [[nodiscard]] Tensor columns() const { return factor.value() * log_gain.value().exp(); }
  [[nodiscard]] Draw standardised_draws(const Tensor& noise) const override;

  int64_t rank_;
};
TORCH_MODULE(LowRank);

/// loc + scale steps(noise). The default is an affine, a spline and an affine inverse autoregressive step.
class FlowImpl : public BuiltIn<FlowImpl, Surrogate> {
 public:
  explicit FlowImpl(const layers::FlowOptions& options = {});
  template <layers::FlowStep... Steps>
    requires(sizeof...(Steps) > 0)
  explicit FlowImpl(const Steps&... steps) : FlowImpl(layers::FlowOptions(steps...)) {}

  void reset() override;
  [[nodiscard]] Distribution distribution() const override;

 private:
  void build_rest() override;
  [[nodiscard]] Distribution unscaled() const;
  [[nodiscard]] Draw standardised_draws(const Tensor& noise) const override;

  std::shared_ptr<layers::PosteriorFlowImpl> steps_;
};
TORCH_MODULE(Flow);

}  // namespace credence::surrogates
