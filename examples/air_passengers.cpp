// The trend and season of a series' logarithm, by maximum likelihood, and a forecast. With --fit vi or --fit nuts, the
// forecast and the components also allow for doubt about the variances.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <iostream>

#include "support/columns.h"
#include "support/example.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

/// The mean, with a band of two standard deviations, where those are finite.
void draw_estimate(Panel& panel, const Tensor& steps, const Distribution& estimate) {
  const Tensor spread = 2 * estimate.stddev();
  const Tensor is_known = spread.isfinite();
  const Tensor x = steps.index({is_known});
  const Tensor mean = estimate.mean().index({is_known});
  panel.band(x, mean - spread.index({is_known}), mean + spread.index({is_known})).line(x, mean);
}

void plot(const sts::Sum& model, const std::string& name, int64_t horizon, const Bijector& to_data,
          const std::filesystem::path& path) {
  const Tensor y = model->series();
  const Tensor steps = torch::arange(y.size(0) + horizon, torch::kDouble);
  const Tensor past = steps.slice(0, 0, y.size(0));
  const Tensor future = steps.slice(0, y.size(0));
  const Tensor is_seen = ~y.isnan();
  const Distribution forecast = model->forecast(horizon);
  const auto quantile = [&](double level) { return to_data.forward(forecast.quantile(level)); };

  Figure figure({.columns = 2});
  Panel& series = figure.panel("Forecast, with its 95% interval and three paths", "step", name);
  series.band(future, quantile(0.025), quantile(0.975), {.color = kOrange, .alpha = 0.25});
  for (const Tensor& each : forecast.sample({3}).unbind())
    series.line(future, to_data.forward(each), {.color = kGrey, .size = 0.5});
  series.line(past.index({is_seen}), to_data.forward(y.index({is_seen})), {.label = "series"})
      .line(future, quantile(0.5), {.color = kOrange, .label = "median"});

  const auto parts = model->decompose(horizon);
  const std::string unit = to_data.name() == "Exp" ? "log " + name : name;
  draw_estimate(figure.panel("Trend", "step", unit), steps, parts.at("trend"));
  draw_estimate(figure.panel("Season", "step", unit), steps, parts.at("seasonal"));

  const Distribution next = model->one_step_predictions();
  const Tensor is_scored = is_seen & next.stddev().isfinite();
  figure.panel("Errors one step ahead", "step", "standard deviations")
      .scatter(past.index({is_scored}), ((y - next.mean()) / next.stddev()).index({is_scored}));
  figure.save(path);
}

Metrics air_passengers(const Arguments& arguments) {
  seed(arguments.seed);
  const int64_t period = arguments.integer("--period", 2);
  const int64_t horizon = arguments.integer("--horizon", 1);
  const std::string& method = arguments.flags.at("--fit");
  require(method == "ml" || method == "vi" || method == "nuts", "--fit is {:?}, but must be ml, vi or nuts", method);
  const Table table = read_table(arguments.data, TableOptions().allow_missing(true));
  const int64_t column = named_column(table, arguments, "--column");
  const std::string& name = table.names()[column];
  const Tensor data = table.column(column);
  const bool takes_log = !(data <= 0).any().item<bool>();
  const Bijector to_data = takes_log ? Bijector(bijectors::Exp()) : Bijector(bijectors::Identity());
  fmt::print("Fitting {}{:?}, with {} steps and {} seasons\n", takes_log ? "the logarithm of " : "", name, table.rows(),
             period);

  auto model = sts::Sum(sts::LocalLinearTrend(), sts::Seasonal(period));
  const sts::Maximum maximum = model->observe(to_data.inverse(data)).maximize_likelihood();
  std::cout << maximum;

  if (method != "ml") {
    const Draws draws = method == "vi" ? vi(model->posterior()).draws : nuts(model->posterior());
    std::cout << draws;
    model->set_draws(draws);
  }
  plot(model, name, horizon, to_data, arguments.out / "air_passengers.png");

  const auto variance = [&](const char* scale) { return maximum[scale].square().item<double>(); };
  return {{"observation_variance", variance("observation_scale")},
          {"level_variance", variance("trend.level_scale")},
          {"slope_variance", variance("trend.slope_scale")},
          {"seasonal_variance", variance("seasonal.drift_scale")},
          {"log_likelihood", maximum.log_likelihood.item<double>()},
          {"next_median", to_data.forward(model->forecast(1).quantile(0.5)).item<double>()}};
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(
      argc, argv, "air_passengers", "air_passengers.csv", air_passengers,
      {{"--column", "COLUMN", "Name or index of the series; its logarithm is taken if it is positive", "-1"},
       {"--period", "N", "Steps in a cycle of seasons", "12"},
       {"--horizon", "N", "Steps to forecast", "24"},
       {"--fit", "METHOD", "For the plots and the forecast: ml (maximum likelihood), vi or nuts", "ml"}});
}
