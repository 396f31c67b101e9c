// Partial pooling: each tank of tadpoles has its own chance of survival, drawn from a distribution that all share.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <iostream>

#include "support/example.h"
#include "support/figure.h"
#include "support/posterior.h"

namespace {

using namespace credence;
using namespace credence::examples;

void plot(const Draws& draws, const Tensor& shares, const std::filesystem::path& path) {
  Figure figure;
  const Tensor tanks = torch::arange(shares.size(0), shares.options()) + 1;
  const Tensor survival = draws.flat()["logits"].sigmoid();
  figure.panel("Small tanks shrink most to the common mean", "tank", "survival, with 90% intervals")
      .error_bars(tanks, survival.quantile(0.05, 0), survival.quantile(0.95, 0), {.alpha = 0.4})
      .line(tanks, draws["a"].sigmoid().mean().expand_as(tanks), {.color = kGrey})
      .scatter(tanks, shares, {.color = kOrange, .label = "observed"})
      .scatter(tanks, survival.mean(0), {.label = "posterior mean"});
  figure.panel("The population of tanks", "mean a", "standard deviation s")
      .scatter(draws.flat()["a"], draws.flat()["s"], {.size = 0.5, .alpha = 0.25});
  plot_chains(figure, draws["s"], "s");
  figure.save(path);
}

Metrics tadpoles(const Arguments& arguments) {
  seed(arguments.seed);
  const Table table = read_table(arguments.data);
  const Tensor density = table.column("density");
  const Tensor survivors = table.column("surv");

  const Joint model([&](Trace& t) {
    const Tensor a = t.sample("a", dist::Normal(0.0, 1.5));
    const Tensor s = t.sample("s", dist::Exponential(1.0));
    const Tensor logits = t.sample("logits", dist::Sample(dist::Normal(a, s), {table.rows()}));
    t.sample("surv", dist::Binomial(density, logits));
  });
  const Draws draws = nuts(model.pin({{"surv", survivors}}));
  std::cout << draws;

  plot(draws, survivors / density.clamp_min(1), arguments.out / "tadpoles.png");
  return posterior_metrics(draws, {{"a", draws["a"]}, {"s", draws["s"]}});
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, "tadpoles", "reedfrogs.csv", tadpoles); }
