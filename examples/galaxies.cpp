// How many groups do the velocities of 82 galaxies form? A Dirichlet process mixture, sampled by split-merge moves,
// answers beside an overfitted mixture, whose prior keeps only the components that the data insist on.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <iostream>

#include "support/example.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

void plot_counts(Panel& panel, const Tensor& probs, const Style& style) {
  const Tensor counts = torch::arange(1, probs.size(0));
  panel.line(counts, probs.slice(0, 1), style).scatter(counts, probs.slice(0, 1), {.color = style.color});
}

Metrics galaxies(const Arguments& arguments) {
  seed(arguments.seed);
  const Tensor x = std::get<0>(read_table(arguments.data).column(0).sort()) / 1000;

  // The default of 3 degrees of freedom would also allow a component as wide as all the data.
  const auto prior = NormalInverseWishart().df(6);
  const Clustering process = cluster(x, ClusterOptions().component(prior).split_merge(2).draws(3000));
  const OverfittedMixture overfitted = overfitted_mixture(x, OverfittedOptions().component(prior));
  // A longer ladder shows how the answer depends on the prior.
  const OverfittedMixture sparse =
      overfitted_mixture(x, OverfittedOptions().component(prior).concentration(0x1p-30).chains(2).draws(1000));
  const Draws components = overfitted.components();
  std::cout << "Dirichlet process. " << process << "\nOverfitted mixture. " << overfitted << "\nIts components:\n"
            << components << '\n';

  const auto low = x[0].item<double>();
  const auto high = x[-1].item<double>();
  const Tensor grid = torch::linspace(low - 0.15 * (high - low), high + 0.15 * (high - low), 400, torch::kDouble);
  const Distribution density = process.predictive();
  const Style first{.color = kBlue, .label = "Dirichlet process"};
  const Style second{.color = kOrange, .label = "overfitted"};

  Figure figure({.columns = 2});
  figure.panel("Predictive density, and the point estimate", "velocity (1000 km/s)", "density")
      .line(grid, density.log_prob(grid).exp(), first)
      .line(grid, overfitted.predictive().log_prob(grid).exp(), second)
      .scatter_by_label(x, torch::zeros_like(x), process.point_estimate());
  Panel& counts = figure.panel("Number of clusters", "clusters", "probability");
  plot_counts(counts, process.cluster_count_probs(), first);
  plot_counts(counts, overfitted.occupied_probs[-1], second);
  const Tensor rows = torch::arange(0, x.size(0), 1 + x.size(0) / 500);
  const Range ranks{0, static_cast<double>(x.size(0))};
  figure.panel("Co-clustering under the Dirichlet process", "rank of velocity", "rank of velocity")
      .heatmap(process.co_clustering(rows), ranks, ranks);
  const Tensor exponents = sparse.concentrations.log2();
  const Tensor occupied = sparse.occupied_probs.mv(torch::arange(sparse.occupied_probs.size(1), torch::kDouble));
  figure.panel("Along the overfitted mixture's ladder", "log2 concentration", "mean occupied components")
      .line(exponents, occupied, {.color = kOrange})
      .scatter(exponents, occupied, {.color = kOrange});
  figure.save(arguments.out / "galaxies.png");

  return {{"process_clusters", process.draws().summary()["clusters"].mean},
          {"overfitted_clusters", overfitted.cluster_count_probs().argmax().item<double>()},
          {"least_swap_rate", overfitted.swap_rates.min().item<double>()},
          {"max_rhat", std::max(process.draws().max_rhat(), overfitted.draws().max_rhat())},
          {"log_density", density.log_prob(x).mean().item<double>()}};
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, "galaxies", "galaxies.csv", galaxies); }
