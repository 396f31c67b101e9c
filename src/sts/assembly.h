#pragma once

#include <credence/sts/sum.h>

// How a Sum's components become one state space model.
namespace credence::sts {

using NamedUnknowns = std::vector<std::pair<std::string, Unknown>>;

/// Each of a model's parameters, by its full name.
std::vector<std::pair<std::string, Parameter>> parameters_of(const SumImpl& model);
/// Their values, with gradients.
Values present_values(const SumImpl& model);
/// The same parameters, for this series and these regressors, which have their steps first.
NamedUnknowns unknowns_of(const SumImpl& model, const Tensor& series, const Tensor& regressors);

/// Refuses a model that has no series yet.
void require_series(const SumImpl& model, std::string_view method);
/// [], or [series].
Shape batch_of(const SumImpl& model);

/// Float64 on the model's device. Float32 would lose the variance of a sum of states that are hard to tell apart, and
/// would part the harmonics that two seasons share.
at::TensorOptions working_options(const SumImpl& model);

/// A series as a state space model takes it: [..., steps, 1].
Tensor as_observations(const Tensor& series);
/// `count` steps from `first` on. The regressors have their steps first, and may be empty.
Steps steps_of(int64_t first, int64_t count, const Tensor& regressors, const at::TensorOptions& options);
/// A layer's input, which is `copies` runs over the same steps, as regressors [copies, 1, series or 1, steps, columns].
/// Without a batch there is no dimension of series.
Tensor regressors_by_copy(const SumImpl& model, const Tensor& input, int64_t copies);

/// A model's components and their names. A posterior keeps these, so that it may outlive the model.
struct Structure {
  explicit Structure(const SumImpl& model) : components(model.options.components()), names(model.names()) {}

  /// Those of a component, by their own names.
  [[nodiscard]] Values own(size_t component, const Values& values) const;
  /// What the components derive from `values`, by full names.
  [[nodiscard]] Values derived(const Values& values) const;

  Components components;
  std::vector<std::string> names;
};

/// The components at some values of their parameters, with their states laid end to end. Values and steps of another
/// dtype are converted.
class Assembly {
 public:
  Assembly(Structure structure, const Values& values, const at::TensorOptions& options);

  /// Of the whole state. Only what is zero is left out, and `diffuse` is not used.
  [[nodiscard]] const Dynamics& dynamics() const { return dynamics_; }
  /// [...]; undefined if there is no observation noise.
  [[nodiscard]] const Tensor& noise_variance() const { return noise_variance_; }
  [[nodiscard]] int64_t diffuse_states() const { return diffuse_states_; }
  /// The rows [n, states] of the identity that pick out a component's states.
  [[nodiscard]] Tensor states_of(size_t component) const;

  /// Of each component, or of their sum, with a loading on the whole state that is never left out.
  [[nodiscard]] Effect effect(size_t component, const Steps& steps) const;
  [[nodiscard]] Effect effect(const Steps& steps) const;

  /// From the start of the series.
  [[nodiscard]] dist::LinearGaussianStateSpace over(const Steps& steps) const;
  [[nodiscard]] dist::LinearGaussianStateSpace over(const Steps& steps, const state_space::State& state) const;

 private:
  Structure structure_;
  at::TensorOptions options_;
  std::vector<Values> values_;
  std::vector<int64_t> starts_;  // of each component's states, and then their end
  int64_t size_ = 1;             // a model without states has one that is always zero
  int64_t diffuse_states_ = 0;
  Dynamics dynamics_;
  Tensor is_diffuse_;
  Tensor noise_variance_;
};

/// Rows [..., steps or 1, k, states] as a coefficient of a state space model.
state_space::Coefficient by_step(const Tensor& rows);

}  // namespace credence::sts
