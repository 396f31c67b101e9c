#pragma once

#include <credence/layers/likelihood.h>

namespace credence::layers {

struct QuadratureLikelihoodOptions {
  using Function = std::function<Distribution(const Tensor&)>;

  template <std::convertible_to<Function> F>
  /* implicit */ QuadratureLikelihoodOptions(F function) : function_(std::move(function)) {}
  template <class F>
  /* implicit */ QuadratureLikelihoodOptions(Pure<F> marked) : function_(std::move(marked.value)), is_pure_(true) {}

  /// From f to p(y | f).
  TORCH_ARG(Function, function);
  TORCH_ARG(bool, is_pure) = false;
  /// Of the Gauss-Hermite rule in the loss.
  TORCH_ARG(int64_t, points) = 20;
  /// Whether the function treats each element of f alike and on its own. If not, f is sampled. By default it is taken
  /// to do so if it gives one distribution of single numbers for each element.
  TORCH_ARG(std::optional<bool>, elementwise);
};

/// y ~ function(f), for any distribution. For parameters that are learnt, derive from Likelihood.
class QuadratureLikelihoodImpl : public BuiltIn<QuadratureLikelihoodImpl, Likelihood> {
 public:
  explicit QuadratureLikelihoodImpl(QuadratureLikelihoodOptions given);

  [[nodiscard]] bool is_pure() const override { return options.is_pure() && BuiltIn::is_pure(); }
  void reset() override {}

  QuadratureLikelihoodOptions options;

 private:
  [[nodiscard]] Conditional conditional() const override;
  [[nodiscard]] Distribution explain(const Distribution& f, const Conditional& conditional) const override;
};
TORCH_MODULE(QuadratureLikelihood);

}  // namespace credence::layers
