#pragma once

#include <credence/layers/likelihood.h>

// Likelihoods for labels and counts. Targets are integers, booleans or whole floating numbers.
namespace credence::layers {

/// P(y = 1 | f) is Phi(f), or sigmoid(f).
enum class Link : uint8_t { kProbit, kLogit };

struct BernoulliLikelihoodOptions {
  BernoulliLikelihoodOptions() = default;
  /* implicit */ BernoulliLikelihoodOptions(Link link) : link_(link) {}
  TORCH_ARG(Link, link) = Link::kProbit;
};

/// For targets 0 and 1, one for each element of f.
class BernoulliLikelihoodImpl : public BuiltIn<BernoulliLikelihoodImpl, Likelihood> {
 public:
  explicit BernoulliLikelihoodImpl(const BernoulliLikelihoodOptions& options = {}) : options(options) {}

  void check_targets(const Tensor& targets) const override;
  [[nodiscard]] std::optional<Tensor> input_for_targets(const Tensor& targets) const override;
  [[nodiscard]] std::string describe() const override;
  void reset() override {}

  BernoulliLikelihoodOptions options;

 private:
  [[nodiscard]] Conditional conditional() const override;
};
TORCH_MODULE(BernoulliLikelihood);

/// For one label from 0 to K - 1, where f holds K logits. The label is an event of shape [1], so that targets may be
/// [rows] or [rows, 1]. A random f is sampled.
class SoftmaxLikelihoodImpl : public BuiltIn<SoftmaxLikelihoodImpl, Likelihood> {
 public:
  void check_targets(const Tensor& targets) const override;
  void reset() override {}

 private:
  [[nodiscard]] Conditional conditional() const override;
};
TORCH_MODULE(SoftmaxLikelihood);

/// For counts, with mean exp(f).
class PoissonLikelihoodImpl : public BuiltIn<PoissonLikelihoodImpl, Likelihood> {
 public:
  void check_targets(const Tensor& targets) const override;
  [[nodiscard]] std::optional<Tensor> input_for_targets(const Tensor& targets) const override;
  void reset() override {}

 private:
  [[nodiscard]] Conditional conditional() const override;
};
TORCH_MODULE(PoissonLikelihood);

struct OrdinalLikelihoodOptions {
  OrdinalLikelihoodOptions() = default;
  /* implicit */ OrdinalLikelihoodOptions(int64_t classes) : classes_(classes) {}
  /// By default one more than the greatest label.
  TORCH_ARG(std::optional<int64_t>, classes);
  TORCH_ARG(bool, trainable) = true;
};

/// For ordered labels from 0 to K - 1: P(y <= k | f) = Phi(cut_points[k] - f). All outputs share the cut points.
class OrdinalLikelihoodImpl : public BuiltIn<OrdinalLikelihoodImpl, Likelihood> {
 public:
  explicit OrdinalLikelihoodImpl(const OrdinalLikelihoodOptions& options = {});

  void check_targets(const Tensor& targets) const override;
  [[nodiscard]] std::optional<Tensor> input_for_targets(const Tensor& targets) const override;
  [[nodiscard]] std::string describe() const override;
  void reset() override;

  OrdinalLikelihoodOptions options;
  Parameter cut_points;  ///< [K - 1], increasing

 private:
  [[nodiscard]] Conditional conditional() const override;
  void start(const Distribution& f, const Tensor& targets) override;
  /// As far as it is known.
  [[nodiscard]] std::optional<int64_t> classes() const;
};
TORCH_MODULE(OrdinalLikelihood);

}  // namespace credence::layers
