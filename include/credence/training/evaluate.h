#pragma once

#include <credence/model/batches.h>
#include <credence/prediction/predict.h>

namespace credence {

/// How well the predictive distribution fits some rows. Each figure is a mean over them, by their weights if given, and
/// is absent where it does not apply. It prints with << or with fmt.
struct Evaluation {
  /// log p(y | x) of a row.
  double log_density = 0;
  /// For a model with an encoder: a lower bound on log p(y), tightened by importance weights where they apply.
  std::optional<double> elbo{};
  /// Of the mean, over all elements.
  std::optional<double> rmse{};
  /// For classes: how often the likeliest is right.
  std::optional<double> accuracy{};
  /// Zero if calibrated. For classes, the mean gap between confidence and accuracy in 15 bins. Otherwise the mean gap
  /// between the stated and the actual coverage of central intervals of 5%, 10%, ... 95%.
  std::optional<double> calibration_error{};
  /// Those of each head, if there are several. Then log_density is that of all the targets together.
  std::vector<Evaluation> heads{};

  /// The best estimate of -log p(y): -elbo if there is one, since an encoder may have seen the targets.
  [[nodiscard]] double loss() const { return -elbo.value_or(log_density); }
  /// All that are present, by name.
  [[nodiscard]] std::vector<std::pair<std::string, double>> figures() const;
};

struct EvaluateFunction {
  /// A density model needs no `y`.
  Evaluation operator()(const Model& model, const TensorGroup& x, const TensorGroup& y = {},
                        const PredictOptions& options = {}) const {
    return (*this)(model, Batches(Batch{x, y}), options);
  }
  /// From a loader, or from Batches(Batch{...}) with weights.
  Evaluation operator()(const Model& model, const Batches& data, const PredictOptions& options = {}) const;
};

/// Scores the distribution that `predict` gives, a few rows at a time.
inline constexpr EvaluateFunction evaluate{};  // NOLINT(readability-identifier-naming): called as a function

std::string format_as(const Evaluation& evaluation);
std::ostream& operator<<(std::ostream& stream, const Evaluation& evaluation);

}  // namespace credence
