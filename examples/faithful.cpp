// A Bayesian mixture of ten Gaussians for the eruptions of Old Faithful, fitted by three surrogates. A point estimate
// keeps many components. The other two pay for each one that they use, and keep two or three.
// The model is in support/faithful_model.h. With --data, it is fitted to the first two columns of that table.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <numbers>

#include "support/example.h"
#include "support/faithful_model.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

constexpr int64_t kSteps = 1000;

Tensor mean_weights(const ViResult& fit) { return fit["weights"][0].mean(0); }

/// The components of the first draws, at two standard deviations, and stronger the more weight they have.
void plot_ellipses(Panel& panel, const ViResult& fit, const Tensor& y) {
  panel.scatter(y.select(1, 0), y.select(1, 1), {.color = kGrey, .size = 0.6}).x_limits(-2.5, 2.5).y_limits(-2.8, 2.8);
  const Tensor angle = torch::linspace(0, 2 * std::numbers::pi, 80, torch::kDouble);
  const Tensor circle = 2 * torch::stack({angle.cos(), angle.sin()});
  for (int64_t draw = 0; draw < std::min<int64_t>(fit.draws.size(), 8); ++draw) {
    for (int64_t k = 0; k < kComponents; ++k) {
      const auto weight = fit["weights"][0][draw][k].item<double>();
      if (weight < 0.005) continue;
      const Tensor ellipse = fit["loc"][0][draw][k].unsqueeze(1) + fit["scale_tril"][0][draw][k].mm(circle);
      panel.line(ellipse[0], ellipse[1], {.color = kBlue, .alpha = std::sqrt(weight)});
    }
  }
}

void plot_weights(Panel& panel, const ViResult& fit) {
  const Tensor weights = fit["weights"][0].index_select(1, mean_weights(fit).argsort(0, /*descending=*/true));
  const Tensor place = torch::arange(1, kComponents + 1);
  panel.error_bars(place, weights.quantile(0.05, 0), weights.quantile(0.95, 0))
      .scatter(place, weights.mean(0), {.size = 1.5})
      .y_limits(-0.02, 0.75);
}

Metrics fit_three_ways(const Arguments& arguments) {
  seed(arguments.seed);
  const Tensor raw = read_table(arguments.data).matrix({0, 1});
  const Tensor spread = raw.std(0, /*unbiased=*/false);
  require_positive("--data", "the standard deviation of column", spread);
  const Tensor y = (raw - raw.mean(0)) / spread;
  const Posterior posterior = mixture_model(y.size(0)).pin({{"y", y}});

  // Standardised data need no search for units.
  const ViOptions options = ViOptions().steps(kSteps).adapt(false);
  const ViResult point = vi(posterior, surrogates::PointMass(), options);
  // Long early steps shake off spare components that would otherwise settle on part of a cluster.
  const ViResult mean_field = vi(posterior, surrogates::MeanField(), ViOptions(options).learning_rate(0.2));
  const ViResult full = vi(posterior, surrogates::FullCovariance(), options);

  Figure figure;
  const std::array fits = {std::pair("Point mass (MAP)", &point), std::pair("Mean field", &mean_field),
                           std::pair("Full covariance", &full)};
  for (const auto& [title, fit] : fits)
    plot_ellipses(figure.panel(title, "Eruption, standardised", "Wait, standardised"), *fit, y);
  for (const auto& [title, fit] : fits) plot_weights(figure.panel(title, "Component, by weight", "Weight"), *fit);
  figure.save(arguments.out / "faithful.png");

  Metrics metrics;
  for (const auto& [prefix, fit] : {std::pair("", &mean_field), std::pair("map_", &point), std::pair("full_", &full)}) {
    metrics.emplace_back(fmt::format("{}loss", prefix), fit->losses.slice(0, -100).mean().item<double>());
    metrics.emplace_back(fmt::format("{}top_two_weight", prefix),
                         std::get<0>(mean_weights(*fit).topk(2)).sum().item<double>());
  }
  // Both are high: no normal covers a mixture's relabellings, or the long tails of its empty components.
  metrics.insert(metrics.end(), {{"pareto_k", mean_field.pareto_k}, {"full_pareto_k", full.pareto_k}});
  return metrics;
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, "faithful", "faithful.csv", fit_three_ways); }
