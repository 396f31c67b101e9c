#pragma once

#include <credence/distributions/mixture_same_family.h>

namespace credence::dist {

/// `num_steps` observations of a Markov chain with K states. The event shape is [num_steps] + an observation's.
///
/// The last batch dimension of `transition` is the state that is left, and that of `observation` the state observed.
class HiddenMarkovModel final : public Family {
 public:
  HiddenMarkovModel(const Categorical& initial, const Categorical& transition, const Distribution& observation,
                    int64_t num_steps);

  const Categorical& initial() const { return initial_; }
  const Categorical& transition() const { return transition_; }
  const Distribution& observation() const { return observation_; }
  int64_t num_steps() const { return event_shape().front(); }
  int64_t num_states() const { return initial_.categories(); }

  /// The distribution of the state at each step, given all the observations; its batch shape ends in num_steps.
  Categorical posterior_marginals(const Tensor& observations) const;
  /// The likeliest sequence of states, by Viterbi's algorithm: int64, [..., num_steps].
  Tensor posterior_mode(const Tensor& observations) const;

  std::string name() const override { return "HiddenMarkovModel(" + observation_.name() + ")"; }
  Support support() const override { return steps().support(); }
  Tensor mean() const override { return steps().mean(); }
  Tensor variance() const override { return steps().variance(); }
  Distribution marginals() const override { return steps().marginals(); }
  bool is_pure() const override { return observation_.is_pure(); }
  Distribution map_batch(const BatchMap& map) const override;

 private:
  struct Filtered {
    std::vector<Tensor> log_states;  ///< at each step [..., K], given the observations so far, up to a constant
    Tensor log_likelihood;
  };

  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  Tensor log_density(const Tensor& value) const override;

  /// For each step, the log density [..., K] of its observation in each state.
  std::vector<Tensor> log_emissions(const Tensor& observations) const;
  Filtered filter(const std::vector<Tensor>& emissions) const;
  /// The observation at each step on its own, with batch shape batch + [num_steps].
  Distribution steps() const;

  Categorical initial_;
  Categorical transition_;
  Distribution observation_;
};

}  // namespace credence::dist
