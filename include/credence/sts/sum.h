#pragma once

#include <credence/diagnostics/draws.h>
#include <credence/joint/posterior.h>
#include <credence/model/series_layer.h>
#include <credence/state_space/linear_gaussian_state_space.h>
#include <credence/sts/component.h>
#include <credence/sts/maximum.h>

#include <map>

namespace credence::sts {

struct SumOptions {
  /* implicit */ SumOptions(Components components) : components_(std::move(components)) {}
  TORCH_ARG(Components, components);
  /// Whether normal noise is added to each observation. A plain ARIMA model has none.
  TORCH_ARG(bool, observation_noise) = true;
};

/// The steps that follow a series: their number, or their regressors if the model reads any.
struct Horizon {
  Horizon(int64_t steps) : steps(steps) {}
  Horizon(Tensor regressors) : regressors(std::move(regressors)) {}

  int64_t steps = 0;
  Tensor regressors;
};

/// A time series that is the sum of components and noise. It keeps its series, a value of each parameter, and any
/// draws of them.
///
/// Steps come first in every tensor. A series is [steps], or [steps, series] for a batch, in which each has parameters
/// of its own. NaN is missing. Regressors are [steps, columns], or [steps, series, columns] if they differ by series.
///
/// A component goes by its kind(), with _2 and so on after a repeated one, and a parameter as in "trend.level_scale".
class SumImpl : public BuiltIn<SumImpl, SeriesLayer> {
 public:
  explicit SumImpl(SumOptions options);
  template <std::convertible_to<Shared<Component>>... Terms>
    requires(sizeof...(Terms) > 0)
  explicit SumImpl(const Terms&... terms) : SumImpl(SumOptions(Components{terms...})) {}

  /// Takes a series, in place of any earlier one. The first gives the model its dtype and the parameters their starting
  /// values. A later one leaves the values and draws alone, so forecasts can follow new data without a new fit.
  SumImpl& observe(const Tensor& series, const Tensor& regressors = {});

  // Fitting. Frozen parameters keep their values.
  /// Gives the parameters their maximum-likelihood values, for each series on its own.
  Maximum maximize_likelihood(const MaximumOptions& search = {});
  /// Of the parameters, for find_map, vi or nuts. The states are integrated out.
  [[nodiscard]] Posterior posterior() const;
  /// Sets the parameters that are named, such as by find_map, and drops any draws.
  void assign(const Values& values);
  /// Every result is then a mixture over at most `most` of these draws, evenly spaced. The values become their
  /// medians; a sparse regression takes the medians of its weights.
  void set_draws(const Draws& draws, int64_t most = 500);

  /// The value of each parameter, and what the components derive from those.
  [[nodiscard]] Values values() const;
  /// The parameters, with a first dimension of draws. Without draws, it holds the one value.
  [[nodiscard]] Values draws() const;
  /// Of each series, at the parameters' values.
  [[nodiscard]] Tensor log_likelihood() const;
  /// The series' distribution at the parameters' values. Its event is [steps, 1].
  [[nodiscard]] dist::LinearGaussianStateSpace state_space() const;

  /// The joint distribution of what follows the series: a sample is a whole path, and the event [steps] or
  /// [steps, series].
  [[nodiscard]] Distribution forecast(const Horizon& horizon) const;
  // These give each step's own distribution, with the batch shape of the series.
  /// Given the earlier steps. The variance is infinite until those have fixed the diffuse states.
  [[nodiscard]] Distribution one_step_predictions() const;
  /// Given the whole series. A value that is not missing has no variance.
  [[nodiscard]] Distribution impute() const;
  /// What each component adds, given the whole series, over its steps and then those of the horizon.
  [[nodiscard]] std::map<std::string, Distribution> decompose(const Horizon& horizon = 0) const;
  /// The states of one component along one more dimension, given the steps up to each, or given all.
  [[nodiscard]] Distribution filtered_states(const std::string& component) const;
  [[nodiscard]] Distribution smoothed_states(const std::string& component) const;

  /// As a last layer, with the regressors as its input; if it reads none, the input only counts the steps. It gives the
  /// marginals of forecast(). In a loss it scores the targets as one series.
  Distribution forward(const Tensor& x);

  [[nodiscard]] const Tensor& series() const { return series_; }
  /// Empty if it reads none.
  [[nodiscard]] const Tensor& regressors() const { return regressors_; }
  [[nodiscard]] bool reads_regressors() const;
  /// Of the components, in order.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  void reset() override;

  SumOptions options;
  Parameter observation_scale;  ///< only with observation noise

 private:
  void take(const Tensor& series, const Tensor& regressors);
  void drop_draws() const;
  [[nodiscard]] Distribution scoring(const Tensor& x) const;

  std::vector<std::string> names_;
  Tensor series_;
  Tensor regressors_;
  Tensor draws_;  // [draws, the elements of all parameters], or empty
};
TORCH_MODULE(Sum);

}  // namespace credence::sts
