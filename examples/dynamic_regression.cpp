// A regression whose coefficients and intercept drift. The filter follows them as the data arrive, and the smoother
// looks back with all of the data. Without --data the series is simulated, so the truth can be shown.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <iostream>
#include <ranges>

#include "support/columns.h"
#include "support/example.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

struct Series {
  Tensor y;  // [steps]
  Tensor x;  // [steps, columns]
  std::vector<std::string> inputs;
  Tensor truth{};  // like x, if it is known
};

Series simulated() {
  constexpr int64_t kSteps = 300;
  const Tensor x = torch::randn({kSteps, 1}, torch::kDouble);
  const Tensor truth = 1 + 0.1 * torch::randn_like(x).cumsum(0);
  return {(2 + truth * x + 0.5 * torch::randn_like(x)).squeeze(1), x, {"x"}, truth};
}

/// The columns that --inputs lists, or else every other one that holds only numbers.
Series from_file(const Arguments& arguments) {
  const Table table = read_table(arguments.data, TableOptions().allow_missing(true));
  const int64_t target = named_column(table, arguments, "--target");
  std::vector<std::string> inputs;
  if (arguments.flags.contains("--inputs")) {
    for (const auto& name : std::views::split(arguments.flags.at("--inputs"), ','))
      inputs.emplace_back(name.begin(), name.end());
  } else {
    for (int64_t index = 0; index < table.columns(); ++index) {
      try {
        if (index != target && !table.column(index).isnan().all().item<bool>()) inputs.push_back(table.names()[index]);
      } catch (const std::invalid_argument&) {
        fmt::print("Leaving out {:?}, which holds text\n", table.names()[index]);
      }
    }
  }
  require(!inputs.empty(), "{} needs a target and at least one other column of numbers", arguments.data.string());
  // A step whose input is missing says nothing of the coefficients.
  const Tensor x = table.matrix(inputs);
  return {table.column(target).masked_fill(x.isnan().any(1), dist::kNaN), x.nan_to_num(), inputs};
}

/// One state, as filtered and as smoothed, each with two standard deviations.
void draw_state(Panel& panel, const Distribution& filtered, const Distribution& smoothed, int64_t state) {
  const Tensor final_spread = smoothed.stddev().select(1, state);
  for (const auto& [estimate, color, label] :
       {std::tuple(filtered, kOrange, "filtered"), std::tuple(smoothed, kBlue, "smoothed")}) {
    // The filter's first steps are too unsure to share the axes.
    const Tensor steps = (estimate.stddev().select(1, state) <= 3 * final_spread.max()).nonzero().squeeze(1);
    const Tensor mean = estimate.mean().select(1, state).index({steps});
    const Tensor spread = 2 * estimate.stddev().select(1, state).index({steps});
    panel.band(steps, mean - spread, mean + spread, {.color = color, .alpha = 0.2})
        .line(steps, mean, {.color = color, .label = label});
  }
}

Metrics dynamic_regression(const Arguments& arguments) {
  seed(arguments.seed);
  const Series series = arguments.data.empty() ? simulated() : from_file(arguments);
  auto model = sts::Sum(sts::LocalLevel(), sts::DynamicRegression());
  const sts::Maximum maximum = model->observe(series.y, series.x).maximize_likelihood();
  std::cout << maximum;
  const Distribution filtered = model->filtered_states("dynamic_regression");
  const Distribution smoothed = model->smoothed_states("dynamic_regression");

  Figure figure({.columns = 2});
  for (int64_t i = 0; i < std::min<int64_t>(series.x.size(1), 7); ++i) {
    Panel& panel = figure.panel("Coefficient of " + series.inputs[i], "step");
    draw_state(panel, filtered, smoothed, i);
    if (series.truth.defined())
      panel.line(torch::arange(series.y.size(0)), series.truth, {.color = kBlack, .size = 0.6, .label = "truth"});
  }
  draw_state(figure.panel("Intercept", "step"), model->filtered_states("level"), model->smoothed_states("level"), 0);
  figure.save(arguments.out / "dynamic_regression.png");

  Metrics metrics = {{"log_likelihood", maximum.log_likelihood.item<double>()},
                     {"observation_scale", maximum["observation_scale"].item<double>()},
                     {"drift_scale", maximum["dynamic_regression.drift_scales"][0].item<double>()}};
  if (!series.truth.defined()) return metrics;
  // The filter cannot tell the coefficient from the intercept at first.
  const auto rmse = [&](const Distribution& estimate) {
    return (estimate.mean() - series.truth).slice(0, 10).square().mean().sqrt().item<double>();
  };
  const Tensor is_covered = (smoothed.mean() - series.truth).abs() <= 1.96 * smoothed.stddev();
  metrics.insert(metrics.end(), {{"filtered_rmse", rmse(filtered)},
                                 {"smoothed_rmse", rmse(smoothed)},
                                 {"coverage", is_covered.to(torch::kDouble).mean().item<double>()}});
  return metrics;
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(argc, argv, "dynamic_regression", "", dynamic_regression,
                     {{"--target", "COLUMN", "Name or index of the series: 0 is the first column, -1 the last", "-1"},
                      {"--inputs", "NAMES", "The regressors, with commas between; by default all other numbers"}});
}
