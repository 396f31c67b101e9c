#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/diagnostics/loo.h>

#include <algorithm>
#include <ostream>

#include "ascent/lbfgs.h"
#include "diagnostics/warnings.h"

namespace credence {
namespace {

/// The weights w >= 0 that maximise mean log(densities w) - sum w, which then sum to 1. The search is over their square
/// roots, so that a weight of zero is an ordinary point.
Tensor stacking_weights(const Tensor& log_densities) {
  const Tensor densities = log_densities.softmax(1);  // [observations, models]
  const auto objective = [&](std::span<const double> x, std::span<double> gradient) {
    const Tensor roots = at::tensor(at::ArrayRef<double>(x.data(), x.size()));
    const Tensor mixed = densities.mv(roots.square());
    at::from_blob(gradient.data(), roots.sizes(), at::kDouble)
        .copy_(2 * roots * ((densities / mixed.unsqueeze(1)).mean(0) - 1));
    return (mixed.log().mean() - roots.square().sum()).item<double>();
  };
  const int64_t count = densities.size(1);
  const ascent::Climb climb = ascent::maximise(objective, ascent::Vector(count, 1 / std::sqrt(count)),
                                               {.iterations = 500, .tolerance = 1e-14, .history = 20});
  const Tensor weights = at::tensor(climb.top.x).square();
  return weights / weights.sum();
}

}  // namespace

const ComparedModel& Comparison::operator[](std::string_view name) const {
  const auto found = std::ranges::find(models, name, &ComparedModel::name);
  if (found == models.end()) refuse("compare: there is no model \"{}\"", name);
  return *found;
}

Comparison compare(const std::vector<std::pair<std::string, LooResult>>& models) {
  require(!models.empty(), "compare: there are no models");
  Comparison result;
  for (const auto& [name, each] : models) {
    require(each.pointwise.defined(), "compare: \"{}\" is not a result of loo", name);
    require(each.pointwise.numel() == models.front().second.pointwise.numel(),
            R"(compare: "{}" has {} observations and "{}" has {}; the models must be of the same data)", name,
            each.pointwise.numel(), models.front().first, models.front().second.pointwise.numel());
    require(std::ranges::count(result.models, name, &ComparedModel::name) == 0, "compare: \"{}\" is given twice", name);
    result.models.push_back({.name = name, .loo = each});
  }
  std::ranges::stable_sort(result.models, std::greater(), [](const ComparedModel& model) { return model.loo.elpd; });
  std::vector<Tensor> columns(models.size());
  std::ranges::transform(result.models, columns.begin(), [](const auto& model) { return model.loo.pointwise; });
  const Tensor weights = stacking_weights(at::stack(columns, 1));
  for (int64_t i = 0; i < std::ssize(columns); ++i) {
    const Tensor differences = columns[i] - columns.front();
    result.models[i].difference = differences.sum().item<double>();
    result.models[i].difference_error =
        (differences.var(/*unbiased=*/false) * differences.numel()).sqrt().item<double>();
    result.models[i].weight = weights[i].item<double>();
  }
  return result;
}

std::ostream& operator<<(std::ostream& stream, const Comparison& comparison) {
  size_t width = 0;
  for (const ComparedModel& model : comparison.models) width = std::max(width, model.name.size());
  stream << fmt::format("{:{}} {:>11} {:>8} {:>10} {:>11} {:>8} {:>7}\n", "", width, "elpd", "error", "parameters",
                        "difference", "error", "weight");
  std::vector<std::string> warnings;
  for (const ComparedModel& model : comparison.models) {
    stream << fmt::format("{:{}} {:11.2f} {:8.2f} {:10.1f} {:11.2f} {:8.2f} {:7.3f}\n", model.name, width,
                          model.loo.elpd, model.loo.standard_error, model.loo.effective_parameters, model.difference,
                          model.difference_error, model.weight);
    for (const std::string& warning : model.loo.warnings) warnings.push_back(model.name + ": " + warning);
  }
  diagnostics::print_verdict(stream, "estimates", warnings);
  return stream;
}

}  // namespace credence
