// A line for each group, whose intercept and slope are correlated across groups under an LKJ prior.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <iostream>

#include "support/example.h"
#include "support/figure.h"
#include "support/posterior.h"

namespace {

using namespace credence;
using namespace credence::examples;

/// So that one set of priors suits any table.
Tensor standardised(const Table& table, const std::string& name) {
  const Tensor column = table.column(name);
  require(!column.min().equal(column.max()), "column {:?} is the same in every row, but must vary", name);
  return (column - column.mean()) / column.std();
}

void plot(const Draws& draws, const Tensor& x, const Tensor& y, const Arguments& arguments) {
  Figure figure;
  const Tensor lines = draws.flat()["lines"].mean(0);  // [groups, 2]
  const Tensor ends = torch::stack({x.min(), x.max()});
  Panel& fits = figure.panel("Each group's line", "standardised " + arguments.flags.at("--x"),
                             "standardised " + arguments.flags.at("--y"));
  for (const Tensor& line : lines.unbind()) fits.line(ends, line[0] + line[1] * ends, {.size = 0.6, .alpha = 0.4});
  fits.scatter(x, y, {.color = kBlack, .size = 0.6, .alpha = 0.6});
  figure.panel("Posterior means of the groups", "intercept", "slope").scatter(lines.select(1, 0), lines.select(1, 1));
  plot_chains(figure, draws["correlation"], "correlation");
  figure.save(arguments.out / "varying_slopes.png");
}

Metrics varying_slopes(const Arguments& arguments) {
  seed(arguments.seed);
  const Table table = read_table(arguments.data);
  const Tensor x = standardised(table, arguments.flags.at("--x"));
  const Tensor y = standardised(table, arguments.flags.at("--y"));
  const Tensor group = table.codes(arguments.flags.at("--group"));
  const int64_t groups = group.max().item<int64_t>() + 1;

  const Joint model([&](Trace& t) {
    const Tensor mean = t.sample("mean", dist::Sample(dist::Normal(0.0, 1.0), {2}));
    const Tensor scales = t.sample("scales", dist::Sample(dist::Exponential(1.0), {2}));
    const Tensor factor = t.sample("factor", dist::CholeskyLKJ(2, 2.0));
    t.deterministic("correlation", factor[1][0]);
    // Standard normal offsets leave no funnel where a scale is small.
    const Tensor offsets = t.sample("offsets", dist::Sample(dist::Normal(0.0, 1.0), {groups, 2}));
    const Tensor lines = t.deterministic("lines", mean + offsets.mm(factor.t()) * scales).index_select(0, group);
    const Tensor noise = t.sample("noise", dist::Exponential(1.0));
    t.sample("y", dist::Normal(lines.select(1, 0) + lines.select(1, 1) * x, noise));
  });
  const Draws draws = nuts(model.pin({{"y", y}}));
  std::cout << draws;

  plot(draws, x, y, arguments);
  return posterior_metrics(draws, {{"intercept", draws["mean"].select(2, 0)},
                                   {"slope", draws["mean"].select(2, 1)},
                                   {"intercept_scale", draws["scales"].select(2, 0)},
                                   {"slope_scale", draws["scales"].select(2, 1)},
                                   {"correlation", draws["correlation"]},
                                   {"noise", draws["noise"]}});
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(argc, argv, "varying_slopes", "sitka.csv", varying_slopes,
                     {{"--x", "COLUMN", "The predictor", "Time"},
                      {"--y", "COLUMN", "The outcome", "size"},
                      {"--group", "COLUMN", "What tells the groups apart", "tree"}});
}
