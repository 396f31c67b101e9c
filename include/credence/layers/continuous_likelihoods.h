#pragma once

#include <credence/layers/likelihood.h>

// Likelihoods for real targets with outliers, for positive ones, and for proportions.
namespace credence::layers {

struct StudentTLikelihoodOptions {
  StudentTLikelihoodOptions() = default;
  /* implicit */ StudentTLikelihoodOptions(double df) : df_(df) {}
  /// Fixed degrees of freedom. By default they are learnt, from 5, and stay above 2 so that the variance is finite.
  TORCH_ARG(std::optional<double>, df);
  /// At the start; by default a third of the targets' spread, outliers aside.
  TORCH_ARG(std::optional<double>, scale);
  /// Whether the scale is learnt.
  TORCH_ARG(bool, trainable) = true;
  /// Whether each output has a scale of its own.
  TORCH_ARG(bool, per_output) = false;
};

/// y = f + scale t, where t has Student's distribution.
class StudentTLikelihoodImpl : public BuiltIn<StudentTLikelihoodImpl, Likelihood> {
 public:
  explicit StudentTLikelihoodImpl(const StudentTLikelihoodOptions& options = {});

  [[nodiscard]] std::optional<Tensor> input_for_targets(const Tensor& targets) const override;
  void reset() override;

  StudentTLikelihoodOptions options;
  Parameter df;
  Parameter scale;

 private:
  [[nodiscard]] Conditional conditional() const override;
  void start(const Distribution& f, const Tensor& targets) override;
};
TORCH_MODULE(StudentTLikelihood);

struct ConcentrationOptions {
  ConcentrationOptions() = default;
  /* implicit */ ConcentrationOptions(double concentration) : concentration_(concentration) {}
  /// At the start; by default such that the noise has about a third of the targets' variance.
  TORCH_ARG(std::optional<double>, concentration);
  TORCH_ARG(bool, trainable) = true;
  /// Whether each output has a concentration of its own.
  TORCH_ARG(bool, per_output) = false;
};
using GammaLikelihoodOptions = ConcentrationOptions;
using BetaLikelihoodOptions = ConcentrationOptions;

/// What the gamma and beta likelihoods share.
class ConcentrationLikelihood : public Likelihood {
 public:
  explicit ConcentrationLikelihood(const ConcentrationOptions& options) : options(options) {}

  ConcentrationOptions options;
  Parameter concentration;

 protected:
  void declare_concentration();

 private:
  /// For each column, the concentration at which noise alone would give the targets their spread.
  [[nodiscard]] virtual Tensor least_concentration(const Tensor& targets) const = 0;
  void start(const Distribution& f, const Tensor& targets) override;
};

/// For positive targets: a gamma with mean exp(f), and variance mean^2 / concentration.
class GammaLikelihoodImpl : public BuiltIn<GammaLikelihoodImpl, ConcentrationLikelihood> {
 public:
  explicit GammaLikelihoodImpl(const GammaLikelihoodOptions& options = {});

  void check_targets(const Tensor& targets) const override;
  [[nodiscard]] std::optional<Tensor> input_for_targets(const Tensor& targets) const override;
  void reset() override { declare_concentration(); }

 private:
  [[nodiscard]] Conditional conditional() const override;
  [[nodiscard]] Tensor least_concentration(const Tensor& targets) const override;
};
TORCH_MODULE(GammaLikelihood);

/// For targets in (0, 1): a beta with mean sigmoid(f), and variance mean (1 - mean) / (concentration + 1).
class BetaLikelihoodImpl : public BuiltIn<BetaLikelihoodImpl, ConcentrationLikelihood> {
 public:
  explicit BetaLikelihoodImpl(const BetaLikelihoodOptions& options = {});

  void check_targets(const Tensor& targets) const override;
  [[nodiscard]] std::optional<Tensor> input_for_targets(const Tensor& targets) const override;
  void reset() override { declare_concentration(); }

 private:
  [[nodiscard]] Conditional conditional() const override;
  [[nodiscard]] Tensor least_concentration(const Tensor& targets) const override;
};
TORCH_MODULE(BetaLikelihood);

}  // namespace credence::layers
