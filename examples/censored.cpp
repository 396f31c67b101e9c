// Weibull regression on survival times, some of which are known only to exceed the time at which observation ended.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <iostream>
#include <limits>
#include <sstream>

#include "support/example.h"
#include "support/figure.h"
#include "support/posterior.h"

namespace {

using namespace credence;
using namespace credence::examples;

std::vector<std::string> covariate_names(const Arguments& arguments) {
  std::vector<std::string> names;
  std::istringstream list(arguments.flags.at("--covariates"));
  for (std::string name; std::getline(list, name, ',');) names.push_back(name);
  require(!names.empty(), "--covariates is empty, but must name at least one column");
  return names;
}

/// As in R's survival package, the column holds 0 and 1, or 1 and 2, and the larger is a death.
Tensor deaths(const Tensor& status) {
  const Tensor coded = status.max().item<double>() == 2 ? status - 1 : status;
  require(((coded == 0) | (coded == 1)).all().item<bool>(),
          "column \"status\" runs from {} to {}, but must hold only 0 (censored) and 1 (dead), or 1 and 2",
          status.min().item<double>(), status.max().item<double>());
  return coded == 1;
}

/// Kaplan and Meier's estimate of the share that is alive at each point of `grid`.
Tensor kaplan_meier(const Tensor& time, const Tensor& is_dead, const Tensor& grid) {
  const Tensor order = (time * (1 + 1e-9 * ~is_dead)).argsort();  // at a tie, deaths come first
  const Tensor at_risk = torch::arange(time.size(0), 0, -1, time.options());
  const Tensor steps = (1 - is_dead.index_select(0, order).to(time.dtype()) / at_risk).cumprod(0);
  return torch::constant_pad_nd(steps, {1, 0}, 1)
      .index_select(0, torch::searchsorted(time.index_select(0, order), grid, false, /*right=*/true));
}

void plot(const Draws& draws, const Tensor& x, const Tensor& time, const Tensor& is_dead, const std::string& name,
          const std::filesystem::path& path) {
  Figure figure({.columns = 2});
  const Values some = draws.flat().map([](const Tensor& all) { return all.slice(0, 0, all.size(0), 20); });
  const Tensor grid = torch::linspace(0, time.quantile(0.98).item<double>(), 200, time.options());
  Panel& panel = figure.panel("Kaplan-Meier curves, and the model's 90% bands", "time", "share alive");
  const Tensor is_high = x.select(1, 0) > 0;
  for (const auto& [rows, color, label] :
       {std::tuple(is_high, kBlue, "high "), std::tuple(~is_high, kOrange, "low ")}) {
    const Tensor scales = (some["intercept"] + x.index({rows}).mm(some["beta"].t())).exp();  // [rows, draws]
    const Tensor alive = (-(grid.view({-1, 1, 1}) / scales.slice(0, 0, 200)).pow(some["shape"])).exp().mean(1);
    panel.band(grid, alive.quantile(0.05, 1), alive.quantile(0.95, 1), {.color = color, .alpha = 0.25})
        .line(grid, kaplan_meier(time.index({rows}), is_dead.index({rows}), grid),
              {.color = color, .label = label + name});
  }
  plot_chains(figure, draws["shape"], "shape");
  figure.save(path);
}

Metrics censored(const Arguments& arguments) {
  seed(arguments.seed);
  const Table table = read_table(arguments.data);
  const std::vector<std::string> names = covariate_names(arguments);
  const Tensor time = table.column("time");
  require(time.min().item<double>() > 0, "column \"time\" holds {}, but must be positive", time.min().item<double>());
  const Tensor is_dead = deaths(table.column("status"));
  const Tensor raw = table.matrix(names);
  require((raw.std(0) > 0).all().item<bool>(), "one of the columns {} is the same in every row, but must vary", names);
  const Tensor x = (raw - raw.mean(0)) / raw.std(0);

  // A survivor's time is the bound at which it was censored, and counts with all the probability beyond it.
  constexpr double kNever = std::numeric_limits<double>::infinity();
  const Tensor bound = time.masked_fill(is_dead, kNever);
  const Joint model([&](Trace& t) {
    const Tensor shape = t.sample("shape", dist::LogNormal(0.0, 1.0));
    const Tensor intercept = t.sample("intercept", dist::Normal(0.0, 10.0));
    const Tensor beta = t.sample("beta", dist::Sample(dist::Normal(0.0, 1.0), {x.size(1)}));
    t.sample("time", dist::Censored(dist::Weibull(shape, (intercept + x.mv(beta)).exp()), -kNever, bound));
  });
  const Draws draws = nuts(model.pin({{"time", time}}));
  std::cout << draws;

  plot(draws, x, time, is_dead, names.front(), arguments.out / "censored.png");
  Values scalars = {{"shape", draws["shape"]}, {"intercept", draws["intercept"]}};
  for (int64_t k = 0; k < std::ssize(names); ++k) scalars.set("beta_" + names[k], draws["beta"].select(2, k));
  return posterior_metrics(draws, scalars);
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(argc, argv, "censored", "veteran.csv", censored,
                     {{"--covariates", "A,B", "The columns, beside time and status, to regress on", "karno,age,trt"}});
}
