// How large is the worst fire in a thousand? A dynamic mixture joins a light body to a heavy tail with no threshold to
// choose, and NUTS carries the uncertainty of all six parameters into the tail quantiles. The table's last column holds
// the losses. By default they are Danish fire insurance claims, in millions of kroner.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <iostream>

#include "support/example.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

dist::DynamicMixture mixture_of(const Values& v) {
  return {v["body_shape"], v["body_scale"], v["weight_loc"], v["weight_scale"], v["tail_scale"], v["tail_shape"]};
}

/// For values whose median is 1.
Posterior posterior_of(const Tensor& x) {
  const Joint model([rows = x.size(0)](Trace& t) {
    Values v;
    for (const char* name : {"body_shape", "body_scale", "weight_loc", "weight_scale", "tail_scale"})
      v.set(name, t.sample(name, dist::LogNormal(0, 0.5)));
    v.set("tail_shape", t.sample("tail_shape", dist::LogNormal(std::log(0.5), 0.5)));
    t.sample("x", dist::Sample(mixture_of(v), {rows}));
  });
  return model.pin({{"x", x}});
}

/// The 5%, 50% and 95% points over the draws, which lie along the last dimension.
Tensor interval(const Tensor& draws) { return draws.quantile(torch::tensor({0.05, 0.5, 0.95}, torch::kDouble), -1); }

void plot_body(Panel& panel, const dist::DynamicMixture& fitted, const Tensor& x) {
  constexpr int64_t kBins = 40;
  constexpr double kReach = 8;
  const Tensor middles = (torch::arange(kBins, torch::kDouble) + 0.5) * kReach / kBins;
  const Tensor grid = torch::linspace(0.02, kReach, 200, torch::kDouble).unsqueeze(1);
  panel.scatter(middles, x.histc(kBins, 0, kReach) * kBins / kReach / x.size(0), {.color = kBlack, .label = "losses"})
      .line(grid, fitted.log_prob(grid).exp().mean(1), {.size = 1.5, .label = "density"})
      .line(grid, fitted.weight().cdf(grid).mean(1), {.color = kOrange, .label = "weight of the tail"});
}

void plot_tail(Panel& panel, const dist::DynamicMixture& fitted, const Tensor& x) {
  const Tensor sorted = std::get<0>(x.sort(0, /*descending=*/true));
  const Tensor shares = (torch::arange(x.size(0), torch::kDouble) + 0.5) / x.size(0);
  const Tensor grid = torch::linspace(-1, std::log10(3 * x.max().item<double>()), 25, torch::kDouble);
  const Tensor band = interval(fitted.log_survival(torch::pow(10, grid).unsqueeze(1)) / std::numbers::ln10);
  const Tensor shown = sorted > 0.1;
  panel.band(grid, band[0], band[2], {.alpha = 0.25, .label = "90% interval"})
      .line(grid, band[1], {.size = 1.5})
      .scatter(sorted.index({shown}).log10(), shares.index({shown}).log10(),
               {.color = kBlack, .size = 0.6, .label = "losses"});
}

Metrics fire_losses(const Arguments& arguments) {
  seed(arguments.seed);
  // Only losses from some size on are recorded, so the model is of the excess over the least, in units of its median.
  const Tensor losses = read_table(arguments.data).column(-1);
  const auto least = losses.min().item<double>();
  const Tensor excess = losses.index({losses > least}) - least;
  require(excess.size(0) >= 20, "the last column has {} values above its least; it needs 20", excess.size(0));
  const auto unit = excess.median().item<double>();
  const Tensor x = excess / unit;

  const Posterior posterior = posterior_of(x);
  const MapResult mode = find_map(posterior, MapOptions().jacobian(true).radius(0.5));
  const Draws draws = nuts(posterior.starting_at(mode.values), NutsOptions().chains(2).draws(600));
  std::cout << draws;

  // One distribution with a batch of 100 posterior draws.
  const dist::DynamicMixture fitted =
      mixture_of(draws.flat().map([](const Tensor& t) { return t.slice(0, 0, {}, 12); }));
  const Tensor levels = torch::tensor({0.95, 0.99, 0.999}, torch::kDouble);
  const Tensor quantiles = least + unit * interval(fitted.quantile(levels.unsqueeze(1)));
  const Tensor empirical = least + excess.quantile(levels);
  Metrics metrics;
  for (int64_t i = 0; const char* name : {"95", "99", "999"}) {
    const Tensor row = quantiles.select(1, i);
    fmt::println("The {:g} quantile is {:.1f} ({:.1f} to {:.1f}); that of the data is {:.1f}.",
                 levels[i].item<double>(), row[1].item<double>(), row[0].item<double>(), row[2].item<double>(),
                 empirical[i].item<double>());
    metrics.emplace_back(fmt::format("quantile_{}", name), row[1].item<double>());
    ++i;
  }

  Figure figure({.columns = 2});
  plot_body(figure.panel("The body", "excess / median", "density, and weight"), fitted, x);
  plot_tail(figure.panel("The tail", "log10 (excess / median)", "log10 (share above)"), fitted, x);
  figure.save(arguments.out / "fire_losses.png");

  const Tensor cdf = mixture_of(mode.values).cdf(std::get<0>(x.sort()));
  const Tensor gap = cdf - (torch::arange(x.size(0), torch::kDouble) + 0.5) / x.size(0);
  metrics.insert(metrics.end(), {{"tail_shape", draws["tail_shape"].mean().item<double>()},
                                 {"cdf_gap", gap.abs().max().item<double>()},
                                 {"max_rhat", draws.max_rhat()}});
  return metrics;
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, "fire_losses", "danish_fire.csv", fire_losses); }
