// A mixture of 64 Gaussians, fitted to points on a spiral by maximum likelihood. A density model has no targets.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include "support/example.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

Metrics spiral(const Arguments& arguments) {
  seed(arguments.seed);
  const Tensor points = read_table(arguments.data).matrix({0, 1}).to(torch::kFloat);

  const auto model = Sequential(layers::GaussianMixture(64));
  const History history = fit(model, points, arguments.resumable().epochs(50).batch_size(128));
  const Distribution density = predict(model, points);

  const Tensor samples = density.sample({points.size(0)});
  const Range x = range_with_margin(points.select(1, 0));
  const Range y = range_with_margin(points.select(1, 1));
  const Tensor grid = torch::stack(
      torch::meshgrid({torch::linspace(x.low, x.high, 200), torch::linspace(y.low, y.high, 200)}, "xy"), -1);

  Figure figure;
  figure.panel("Data", "x", "y").scatter(points.select(1, 0), points.select(1, 1), {.size = 0.6}).equal_aspect();
  figure.panel("Samples", "x", "y")
      .scatter(samples.select(1, 0), samples.select(1, 1), {.color = kOrange, .size = 0.6})
      .equal_aspect();
  figure.panel("Log density", "x", "y")
      .heatmap(density.log_prob(grid).clamp_min(-history.loss.back() - 8), x, y)
      .equal_aspect();
  figure.save(arguments.out / "spiral.png");

  return {{"loss", history.loss.back()}, {"fit_seconds", history.seconds}};
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, "spiral", "spiral.csv", spiral); }
