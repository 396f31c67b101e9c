// A spline flow and a mixture of 64 Gaussians, each fitted to fresh draws from a spiral whose true density is known.
// With --data, they are fitted to the first two columns of that table, and tested on a fifth of its rows.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <algorithm>
#include <numbers>
#include <span>

#include "support/example.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

constexpr double kNoise = 0.02;
constexpr int kRounds = 10;
constexpr int64_t kStepsPerRound = 500;
constexpr int64_t kBatch = 256;

/// Two and a half turns of r = angle / 20, as `share` goes from 0 to 1.
Tensor curve(const Tensor& share) {
  const Tensor angle = 5 * std::numbers::pi * share;
  return torch::stack({angle * angle.cos(), angle * angle.sin()}, 1) / 20;
}

Tensor draw_spiral(int64_t rows) { return curve(torch::rand({rows})) + kNoise * torch::randn({rows, 2}); }

/// The midpoint rule along the curve, whose nodes are at most a third of the noise's standard deviation apart.
Distribution true_density() {
  constexpr int64_t kNodes = 2000;
  const dist::Normal around(curve((torch::arange(kNodes) + 0.5) / kNodes), kNoise);
  return dist::MixtureSameFamily(dist::Categorical(torch::zeros({kNodes})), dist::Independent(around, 1));
}

struct Problem {
  std::function<Tensor(int64_t)> training_rows;
  Tensor validation;
  Tensor test;
  int64_t steps_per_round = kStepsPerRound;
};

Problem split_table(const std::filesystem::path& path) {
  Tensor points = read_table(path).matrix({0, 1});
  const int64_t rows = points.size(0);
  require(rows >= 10, "--data has {} rows; it needs at least 10", rows);
  points = points.index_select(0, torch::randperm(rows));
  const Tensor train = points.slice(0, 3 * rows / 10);
  const auto resample = [train](int64_t count) {
    return train.index_select(0, torch::randint(train.size(0), {count}));
  };
  // A small table is soon overfitted, so it is validated more often.
  return {resample, points.slice(0, rows / 5, 3 * rows / 10), points.slice(0, 0, rows / 5),
          std::clamp<int64_t>(rows / 20, 5, kStepsPerRound)};
}

double mean_log_prob(const Distribution& density, const Tensor& points) {
  return density.log_prob(points).mean().item<double>();
}

/// Trains with a falling learning rate, and gives the density of the round that did best on the validation rows.
Distribution train(const Sequential& model, const Problem& problem, const Arguments& arguments, double& seconds) {
  torch::optim::Adam optimizer(model->parameters());
  std::vector<Distribution> densities;
  std::vector<double> scores;
  for (int round = 0; round < kRounds; ++round) {
    optimizer.param_groups().front().options().set_lr(0.0025 * (1 + std::cos(std::numbers::pi * round / kRounds)));
    const Tensor points = problem.training_rows(problem.steps_per_round * kBatch);
    seconds +=
        fit(model, optimizer, points, arguments.resumable().epochs(1).batch_size(kBatch).progress(false)).seconds;
    densities.push_back(predict(model, problem.validation));
    scores.push_back(mean_log_prob(densities.back(), problem.validation));
  }
  return densities[std::ranges::max_element(scores) - scores.begin()];
}

void plot(const Distribution& flow, const Distribution& mixture, const Tensor& test,
          const std::filesystem::path& path) {
  const Range x = range_with_margin(test.select(1, 0));
  const Range y = range_with_margin(test.select(1, 1));
  const auto axis = [&](Range range) { return torch::linspace(range.low, range.high, 200, test.options()); };
  const Tensor grid = torch::stack(torch::meshgrid({axis(x), axis(y)}, "xy"), -1);
  const Tensor shown = test.slice(0, 0, 2000);
  const Tensor samples = flow.sample({shown.size(0)});
  const double level = flow.log_prob(test).median().item<double>();

  Figure figure({.columns = 2});
  const auto scatter = [&](const char* title, const Tensor& points, Color color) {
    figure.panel(title, "x", "y")
        .scatter(points.select(1, 0), points.select(1, 1), {.color = color, .size = 0.5})
        .x_limits(x.low, x.high)
        .y_limits(y.low, y.high);
  };
  scatter("Held-out data", shown, kBlue);
  scatter("Samples from the flow", samples, kOrange);
  for (const auto& [title, density] :
       {std::pair("Log density: mixture", mixture), std::pair("Log density: flow", flow)})
    figure.panel(title, "x", "y").heatmap(density.log_prob(grid).clamp(level - 8, level + 2), x, y);
  figure.save(path);
}

Metrics compare(const Arguments& arguments, bool has_table) {
  seed(arguments.seed);
  const Problem problem =
      has_table ? split_table(arguments.data) : Problem{draw_spiral, draw_spiral(5000), draw_spiral(10'000)};

  layers::FlowOptions steps;
  for (int i = 0; i < 4; ++i)
    steps.add(flows::SplineAutoregressive(flows::NetworkOptions().hidden({32, 32}).bins(16).bound(3)));
  double flow_seconds = 0;
  double mixture_seconds = 0;
  const Distribution flow = train(Sequential(layers::Flow(steps)), problem, arguments, flow_seconds);
  const Distribution mixture = train(Sequential(layers::GaussianMixture(64)), problem, arguments, mixture_seconds);
  plot(flow, mixture, problem.test, arguments.out / "flow.png");

  const double score = mean_log_prob(flow, problem.test);
  Metrics metrics{{"test_log_prob", score}, {"mixture_log_prob", mean_log_prob(mixture, problem.test)}};
  if (!has_table) {
    const double truth = mean_log_prob(true_density(), problem.test);
    metrics.insert(metrics.end(), {{"true_log_prob", truth}, {"shortfall", truth - score}});
  }
  metrics.insert(metrics.end(), {{"fit_seconds", flow_seconds}, {"mixture_fit_seconds", mixture_seconds}});
  return metrics;
}

}  // namespace

int main(int argc, char** argv) {
  const bool has_table =
      std::ranges::any_of(std::span(argv, argc), [](std::string_view word) { return word.starts_with("--data"); });
  return run_example(argc, argv, "flow", "spiral.csv",
                     [has_table](const Arguments& arguments) { return compare(arguments, has_table); });
}
