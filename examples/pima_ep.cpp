// Logistic regression by expectation propagation, beside NUTS, for a table whose last column has two classes. By
// default: whether women of Pima heritage have diabetes.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <iostream>

#include "support/example.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

/// A column of ones, and then the standardised features.
Tensor design_of(const Table& table) {
  std::vector<Tensor> features;
  for (int64_t column = 0; column + 1 < table.columns(); ++column) features.push_back(table.column(column));
  const Tensor x = torch::stack(features, 1);
  return torch::constant_pad_nd((x - x.mean(0)) / math::column_spread(x), {1, 0}, 1);
}

void plot_intervals(Panel& panel, const Distribution& normal, const Tensor& draws) {
  const Tensor places = torch::arange(draws.size(1), torch::kDouble);
  panel.error_bars(places - 0.12, normal.quantile(0.05), normal.quantile(0.95), {.size = 2, .label = "EP"})
      .error_bars(places + 0.12, draws.quantile(0.05, 0), draws.quantile(0.95, 0),
                  {.color = kOrange, .size = 2, .label = "NUTS"});
}

void plot_marginal(Panel& panel, const dist::Normal& normal, const Tensor& draws) {
  constexpr int64_t kBins = 30;
  const auto low = draws.min().item<double>();
  const auto high = draws.max().item<double>();
  const double width = (high - low) / kBins;
  const Tensor grid = torch::linspace(low, high, 200, torch::kDouble);
  panel.line(grid, normal.log_prob(grid).exp(), {.size = 1.5, .label = "EP"})
      .scatter(low + width * (torch::arange(kBins) + 0.5), draws.histc(kBins) / (width * draws.size(0)),
               {.color = kOrange, .size = 1.5, .label = "NUTS"});
}

Metrics pima_ep(const Arguments& arguments) {
  seed(arguments.seed);
  const Table table = read_table(arguments.data);
  require(table.columns() >= 2, "the table has one column; it needs features, and then the class");
  require(table.categories(-1).size() == 2, "the last column, \"{}\", has {} distinct values; it must have 2",
          table.names().back(), table.categories(-1).size());
  const Tensor x = design_of(table);
  const Tensor y = table.codes(-1).to(torch::kDouble);
  const dist::Sample prior(dist::Normal(0, 5), {x.size(1)});

  const EpRegression result = ep(prior, x, y, EpLikelihood::logistic());
  std::cout << result;
  // The evidence compares the links. A probit's weights are about 1.7 times smaller, and so is its prior.
  const EpRegression probit = ep(dist::Normal(0, 5 / 1.7), x, y, EpLikelihood::probit());

  const Joint model([&](Trace& t) { t.sample("y", dist::Bernoulli(x.mv(t.sample("w", prior)))); });
  const Draws draws = nuts(model.pin({{"y", y}}), NutsOptions().draws(4000));
  std::cout << draws;
  const Tensor w = draws.flat()["w"];

  const Tensor mean = result.posterior.mean();
  const Tensor spread = result.posterior.stddev();
  const auto strongest = (mean / spread).abs().slice(0, 1).argmax().item<int64_t>() + 1;
  Figure figure({.columns = 2});
  plot_intervals(figure.panel("90% intervals", "column (0 is the intercept)", "weight"), result.posterior, w);
  plot_marginal(figure.panel("The weight of " + table.names()[strongest - 1], "weight", "density"),
                dist::Normal(mean[strongest], spread[strongest]), w.select(1, strongest));
  figure.save(arguments.out / "pima_ep.png");

  return {{"max_mean_gap", ((mean - w.mean(0)) / w.std(0)).abs().max().item<double>()},
          {"max_sd_gap", (spread / w.std(0) - 1).abs().max().item<double>()},
          {"log_evidence", result.log_evidence},
          {"probit_log_evidence", probit.log_evidence},
          {"loo_log_density", result.loo_log_density.mean().item<double>()},
          {"accuracy", (result.predict(x).mode() == y).to(torch::kDouble).mean().item<double>()},
          {"sweeps", static_cast<double>(result.sweeps)}};
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, "pima_ep", "pima_train.csv", pima_ep); }
