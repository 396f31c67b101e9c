#pragma once

#include <credence/joint/values.h>
#include <credence/parameters/part.h>
#include <credence/parameters/shared.h>
#include <torch/arg.h>

// Structural time series. In this file "..." stands for dimensions of draws and series, which broadcast.
namespace credence::sts {

/// The sizes in a series, from which starting values and default priors come. All are float64 on the CPU.
struct Units {
  Tensor series;       ///< [..., steps], with NaN where it is missing
  Tensor regressors;   ///< [..., steps, columns], or undefined
  Tensor mean;         ///< [...], as are the rest
  Tensor spread;       ///< the standard deviation, made positive
  Tensor mean_change;  ///< from one step to the next
  Tensor change;       ///< the standard deviation of that, made positive
};

/// A parameter, and how to search for it. Tensors have the shape of the series' batch, then the parameter's own.
struct Unknown {
  enum class Role : uint8_t {
    kScale,        ///< a standard deviation, which may be zero
    kCorrelation,  ///< in (-1, 1)
    kReal,
    kShrinkage,  ///< a positive scale in a prior, of which the likelihood says nothing
    kUnit,       ///< never inferred: it is `start`
  };

  /// LogNormal(log typical, 2).
  static Unknown scale(const Parameter& parameter, const Tensor& typical);
  /// Uniform(-1, 1).
  static Unknown correlation(const Parameter& parameter, const Tensor& start);
  /// Normal(0, width). A change by `unit` moves the series by about as much as one step does.
  static Unknown real(const Parameter& parameter, const Tensor& start, const Tensor& unit, const Tensor& width);

  Parameter parameter;
  Role role;
  Tensor start;
  Tensor unit{};
  std::optional<Distribution> default_prior{};  ///< for when the parameter has none
};

/// next state = transition state + drift + Normal(0, covariance), for n states. What is left out is zero.
struct Dynamics {
  Tensor transition{};          ///< [..., n, n]; undefined if there is no state
  Tensor covariance{};          ///< [..., n, n]
  Tensor drift{};               ///< [..., n]
  Tensor initial_mean{};        ///< [..., n]
  Tensor initial_covariance{};  ///< [..., n, n]
  int64_t diffuse = 0;          ///< nothing is known of where the first so many states start
};

/// Some consecutive steps.
struct Steps {
  Tensor index;         ///< [steps], floating, counted from the start of the series
  Tensor regressors{};  ///< [..., steps, columns]
};

/// A component adds loading . state + offset to the series. What is left out is zero.
struct Effect {
  Tensor loading{};  ///< [..., steps or 1, n]
  Tensor offset{};   ///< [..., steps or 1]
};

/// One term of a Sum. Its formulas read the `values` that they are handed, by the names of its parameters.
class Component : public Part {
 public:
  /// What a Sum calls it, such as "trend".
  [[nodiscard]] virtual std::string kind() const = 0;
  [[nodiscard]] virtual bool reads_regressors() const { return false; }
  /// One for each of its parameters.
  [[nodiscard]] virtual std::vector<Unknown> unknowns(const Units& units) const = 0;

  [[nodiscard]] virtual Dynamics dynamics(const Values& /*values*/, const at::TensorOptions& /*options*/) const {
    return {};
  }
  [[nodiscard]] virtual Effect effect(const Values& values, const Steps& steps) const = 0;
  /// Functions of its parameters that are reported with them.
  [[nodiscard]] virtual Values derived(const Values& /*values*/) const { return {}; }
  /// One value of each parameter that stands for these draws: by default, the medians.
  [[nodiscard]] virtual Values typical(const Values& draws) const;
};

using Components = std::vector<Shared<Component>>;

}  // namespace credence::sts
