#include <credence/core/error.h>
#include <credence/training/evaluate.h>

#include "training/scorer.h"

namespace credence {

std::vector<std::pair<std::string, double>> Evaluation::figures() const {
  std::vector<std::pair<std::string, double>> all = {{"log_density", log_density}};
  for (const auto& [name, value] : {std::pair("elbo", elbo), std::pair("rmse", rmse), std::pair("accuracy", accuracy),
                                    std::pair("calibration_error", calibration_error)}) {
    if (value) all.emplace_back(name, *value);
  }
  for (size_t i = 0; i < heads.size(); ++i) {
    for (const auto& [name, value] : heads[i].figures()) all.emplace_back(fmt::format("{}_{}", name, i), value);
  }
  return all;
}

Evaluation EvaluateFunction::operator()(const Model& model, const Batches& data, const PredictOptions& options) const {
  require(!options.head(), "evaluate: head is {}, but every head is scored; read Evaluation::heads",
          options.head().value_or(0));
  return Scorer("evaluate", model, data, options).run(/*checks_data=*/true);
}

std::string format_as(const Evaluation& evaluation) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : evaluation.figures()) parts.push_back(fmt::format("{} {:.4g}", name, value));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::ostream& operator<<(std::ostream& stream, const Evaluation& evaluation) { return stream << format_as(evaluation); }

}  // namespace credence
