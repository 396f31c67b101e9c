#pragma once

#include <credence/joint/trace.h>
#include <credence/joint/values.h>

namespace credence {

class Posterior;

/// A joint distribution, given by a function that names its random variables. Chains call the function from several
/// threads at once, and it is replayed for as long as that gives what calling it does.
class Joint {
 public:
  using Function = std::function<void(Trace&)>;

  explicit Joint(Function function);

  /// Draws of every variable and deterministic site, with `shape` in front: the prior predictive.
  [[nodiscard]] Values sample(at::IntArrayRef shape = {}, const Generator& generator = {}) const;
  /// Draws the variables that `given` lacks. Its tensors share their leading dimensions, such as [chain, draw], and
  /// the results have them too. Given posterior draws, this is the posterior predictive. Other names are ignored.
  [[nodiscard]] Values sample_given(const Values& given, const Generator& generator = {}) const;
  /// The joint log density of one value of every variable, added terms included.
  [[nodiscard]] Tensor log_prob(const Values& values) const;
  /// The distribution of the other variables, given these. Inference starts from any values in `start`.
  [[nodiscard]] Posterior pin(const Values& observed, const Values& start = {}) const;

  void operator()(Trace& trace) const { function_(trace); }

 private:
  Function function_;
};

}  // namespace credence
