// Inference from a simulator alone, by ABC-SMC: for a normal mean, whose posterior is known, and for the two-moons
// problem. With --data, the first row of the table's first two columns is the point that the two moons must explain.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <iostream>

#include "support/example.h"
#include "support/figure.h"
#include "support/two_moons.h"

namespace {

using namespace credence;
using namespace credence::examples;

void plot_normal(Panel& panel, const Tensor& draws) {
  constexpr int64_t kBins = 32;
  const Tensor grid = torch::linspace(0, 3.2, 200, torch::kDouble);
  panel
      .line(grid, dist::Normal(1.6, std::sqrt(0.2)).log_prob(grid).exp(),
            {.color = kGrey, .size = 1.5, .label = "exact"})
      .scatter(0.1 * (torch::arange(kBins) + 0.5), draws.histc(kBins, 0, 3.2) / (0.1 * draws.size(0)),
               {.size = 1.5, .label = "ABC"});
}

void plot_stages(Panel& panel, const AbcResult& result, const Style& style) {
  std::vector<double> simulations;
  std::vector<double> tolerances;
  for (double total = 0; const SmcStage& stage : result.stages) {
    simulations.push_back(total += static_cast<double>(stage.evaluations));
    tolerances.push_back(stage.level);
  }
  panel.line(torch::tensor(simulations).log10(), torch::tensor(tolerances).log10(), style);
}

Metrics abc(const Arguments& arguments) {
  seed(arguments.seed);
  // A simulator gets a whole batch of parameters, and gives a row for each.
  const auto add_noise = [](const Tensor& theta, const Generator& generator) {
    return dist::Normal(theta, 0.5).sample({}, generator);
  };
  const AbcResult normal = abc_smc(dist::Normal(0, 1), add_noise, torch::tensor(2.0));
  std::cout << normal;
  const Tensor mean = normal.draws.flat()["theta"];

  const Tensor point = arguments.data.empty() ? torch::zeros({2}) : read_table(arguments.data).matrix({0, 1})[0];
  const AbcResult moons = abc_smc(dist::Uniform(-torch::ones({2}, torch::kDouble), 1), two_moons, point);
  std::cout << moons;
  const Tensor theta = moons.draws.flat()["theta"];

  Figure figure;
  plot_normal(figure.panel("A normal mean", "theta", "density"), mean);
  figure.panel("Two moons", "theta[0]", "theta[1]")
      .scatter(theta.select(1, 0), theta.select(1, 1), {.color = kOrange, .size = 0.4})
      .equal_aspect();
  Panel& stages = figure.panel("The tolerance falls", "log10 simulations", "log10 tolerance");
  plot_stages(stages, normal, {.size = 1.5, .label = "normal mean"});
  plot_stages(stages, moons, {.color = kOrange, .size = 1.5, .label = "two moons"});
  figure.save(arguments.out / "abc.png");

  return {{"mean", mean.mean().item<double>()},
          {"variance", mean.var().item<double>()},
          {"upper_moon_share", (theta.sum(1) > 0).to(torch::kDouble).mean().item<double>()},
          {"moons_simulations", static_cast<double>(moons.simulations)}};
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, "abc", "", abc); }
