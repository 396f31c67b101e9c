// Head acceleration in a simulated motorcycle crash. The noise is small before the impact and large after it. One GP
// with Gaussian noise cannot show that; a deep GP with a latent variable can.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <iostream>

#include "support/example.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

void plot_bands(Panel& panel, const Tensor& grid, const Distribution& p) {
  panel.band(grid, p.quantile(0.025), p.quantile(0.975), {.color = kOrange, .alpha = 0.25, .label = "95%"})
      .band(grid, p.quantile(0.25), p.quantile(0.75), {.color = kOrange, .alpha = 0.45, .label = "50%"})
      .line(grid, p.mean(), {.color = kRed, .label = "mean"});
}

Metrics motorcycle(const Arguments& arguments) {
  seed(arguments.seed);
  const Table table = read_table(arguments.data);
  const Tensor times = table.matrix({0});  // the first column against the second
  const Tensor acceleration = table.matrix({1});
  const Tensor x = times / times.abs().max();
  const Tensor y = (acceleration - acceleration.mean()) / acceleration.std(/*unbiased=*/false);

  const auto shallow = Sequential(layers::GP(layers::GPOptions(1).inducing(20)), layers::GaussianLikelihood());
  const History shallow_history = fit(shallow, x, y, arguments.resumable());

  // Each row gets a latent input. With the noise fixed near zero, the GPs must make the spread out of that.
  const layers::LatentVariable latent(1);
  const auto deep = Sequential(latent, layers::GP(layers::GPOptions(1).inducing(20)),
                               layers::GP(layers::GPOptions(1).inducing(20).mean(means::Identity())),
                               layers::GaussianLikelihood(layers::GaussianLikelihoodOptions(0.01).trainable(false)));
  const History history = fit(deep, x, y, arguments.resumable().epochs(20'000).learning_rate(5e-3));
  std::cout << summary(deep);
  save(deep, arguments.out / "model.safetensors");
  export_torchscript(deep, x, arguments.out / "model.pt");

  const Tensor grid = torch::linspace(x.min().item<double>() - 0.1, x.max().item<double>() + 0.1, 200, x.options());
  const Distribution p = predict(deep, grid, PredictOptions().samples(1000));
  const Distribution q = latent->posterior();
  const Tensor losses = torch::tensor(history.loss, torch::kDouble);
  const Style data{.color = kBlack};

  Figure figure({.columns = 2});
  plot_bands(figure.panel("One GP", "time", "acceleration").scatter(x, y, data), grid, predict(shallow, grid));
  plot_bands(figure.panel("Latent variable + GP + GP", "time", "acceleration").scatter(x, y, data), grid, p);
  figure.panel("Draws from the deep GP", "time", "acceleration")
      .scatter(grid.repeat({25}), p.sample({25}).flatten(), {.size = 0.5, .alpha = 0.25})
      .scatter(x, y, data);
  figure.panel("Each row's latent variable, ± 1 s.d.", "time", "latent")
      .error_bars(x, q.mean() - q.stddev(), q.mean() + q.stddev(), {.alpha = 0.5})
      .scatter(x, q.mean());
  figure.save(arguments.out / "motorcycle.png");

  const Tensor stddev = predict(deep, torch::tensor({0.1, 0.6}), PredictOptions().samples(5000)).stddev();
  return {{"loss", losses.slice(0, -500).mean().item<double>()},
          {"one_layer_loss", shallow_history.loss.back()},
          {"stddev_ratio", (stddev[1] / stddev[0]).item<double>()},
          {"fit_seconds", history.seconds}};
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, "motorcycle", "motor.csv", motorcycle); }
