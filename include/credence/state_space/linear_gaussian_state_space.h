#pragma once

#include <credence/distributions/parametric.h>
#include <credence/state_space/system.h>

namespace credence::dist {

/// `num_steps` observations of a linear system with normal noise. The event shape is [num_steps, p].
///
/// An observation that is NaN is missing. Diffuse states are integrated out exactly, under a flat prior; the
/// distribution then has infinite variances and cannot be sampled, but its posterior and its forecasts can.
///
/// The methods that take a series y [..., n, p] broadcast it with the batch. It covers the first n steps, and n may
/// exceed num_steps if no coefficient varies. They compute in float64 on the CPU, and answer in the parameters' dtype
/// and on their device.
class LinearGaussianStateSpace final : public Parametric<LinearGaussianStateSpace> {
 public:
  /// `initial` is the state at step 0.
  LinearGaussianStateSpace(const state_space::System& system, const state_space::State& initial, int64_t num_steps,
                           Validate validate = Validate::kYes);

  /// With zeros for what was left out.
  [[nodiscard]] state_space::System system() const;
  /// With zeros for what was left out, and `diffuse` as a matrix.
  [[nodiscard]] state_space::State initial() const;
  [[nodiscard]] int64_t num_steps() const { return event_shape().front(); }
  [[nodiscard]] int64_t observation_size() const { return event_shape().back(); }
  [[nodiscard]] int64_t state_size() const { return parameter(0).size(-1); }

  // Like log_prob(), these are differentiable once, in the parameters and in y.
  /// The terms [..., n] of log_prob(): the density of each step given the earlier ones, or 0 if it is missing.
  [[nodiscard]] Tensor pointwise_log_prob(const Tensor& y) const;
  /// The state at step n, given y.
  [[nodiscard]] state_space::State state_after(const Tensor& y) const;
  /// The `steps` observations that follow y, given y. Coefficients that vary must cover n + steps steps.
  [[nodiscard]] LinearGaussianStateSpace forecast(const Tensor& y, int64_t steps) const;
  /// The same system over the `steps` steps from `first` on, with `state` at the first of them.
  [[nodiscard]] LinearGaussianStateSpace starting_from(const state_space::State& state, int64_t steps,
                                                       int64_t first = 0) const;

  // The moments and draws that these give have no gradient.
  [[nodiscard]] state_space::Filtered filter(const Tensor& y) const;
  /// filter(y).predictions, without the memory of the states' covariances.
  [[nodiscard]] state_space::Moments one_step_predictions(const Tensor& y) const;
  /// The moments of the states, given all of y.
  [[nodiscard]] state_space::Moments smooth(const Tensor& y) const;
  /// The moments of readout[t] x[t], for a readout [..., k, m]. With few rows it is quicker than the states' own.
  [[nodiscard]] state_space::Moments smooth(const Tensor& y, const state_space::Coefficient& readout) const;
  /// smooth(y).mean, without the cost of the covariances.
  [[nodiscard]] Tensor posterior_mean(const Tensor& y) const;
  /// Whole paths of the state, given all of y: shape + [..., n, m].
  [[nodiscard]] Tensor posterior_sample(const Tensor& y, at::IntArrayRef shape = {},
                                        const Generator& generator = {}) const;

  // These, and sample(), are ATen formulas: they are differentiable, stay on the device and can be traced.
  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor mode() const override { return mean(); }
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Distribution marginals() const override;

  [[nodiscard]] Support support() const override { return Support::real(); }
  [[nodiscard]] bool is_reparameterized() const override { return true; }

 private:
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  Tensor log_density(const Tensor& value) const override;

  /// Refuses a y of the wrong shape, and gives it in the parameters' dtype.
  [[nodiscard]] Tensor checked_series(std::string_view method, const Tensor& y) const;
  /// Also refuses infinite values.
  [[nodiscard]] Tensor checked_data(std::string_view method, const Tensor& y) const;
  /// starting_from(), without checking the state's values.
  [[nodiscard]] LinearGaussianStateSpace continued(std::string_view method, const state_space::State& state,
                                                   int64_t steps, int64_t first) const;

  int64_t varying_;  ///< bit i is set if parameter i has a dimension of steps
};

}  // namespace credence::dist
