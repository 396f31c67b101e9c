// Model evidence by bridge sampling: a Bayes factor between two regressions, straight from NUTS draws, and Warp-U on a
// density with five separated, skewed modes. Both have exact answers to compare with.
//
// --data takes a table with the columns y, x and z, such as the radiata pine data. By default they are simulated.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <iostream>

#include "support/evidence_models.h"
#include "support/example.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

/// Does z or x explain y better?
Metrics compare_regressions(const Tensor& table, Figure& figure) {
  const Tensor y = table.select(1, 0);
  const TimberRegression on_z{table.select(1, 2), y};
  const TimberRegression on_x{table.select(1, 1), y};
  const Draws z_draws = nuts(on_z.posterior());
  const Draws x_draws = nuts(on_x.posterior());
  const BayesFactor factor = bayes_factor(on_z.posterior(), z_draws, on_x.posterior(), x_draws);
  std::cout << factor;

  Panel& panel = figure.panel(fmt::format("Log Bayes factor for z: {:.2f}", factor.log_factor), "x or z", "y");
  const auto show = [&](const Tensor& predictor, const Draws& draws, const std::string& name, Color color) {
    const Tensor ends = torch::stack({predictor.min(), predictor.max()});
    panel.scatter(predictor, y, {.color = color, .label = name})
        .line(ends, draws["intercept"].mean() + draws["slope"].mean() * (ends - predictor.mean()), {.color = color});
  };
  show(on_z.x, z_draws, "z", kBlue);
  show(on_x.x, x_draws, "x", kOrange);

  const double exact = on_z.exact_log_evidence() - on_x.exact_log_evidence();
  return {{"log_evidence", factor.first.log_evidence},
          {"true_log_evidence", on_z.exact_log_evidence()},
          {"log_evidence_error", std::abs(factor.first.log_evidence - on_z.exact_log_evidence())},
          {"log_bayes_factor", factor.log_factor},
          {"true_log_bayes_factor", exact},
          {"log_bayes_factor_error", std::abs(factor.log_factor - exact)}};
}

/// Shows estimates with two standard errors on each side, and gives their root mean square error.
double show_errors(Panel& panel, const std::vector<BridgeResult>& runs, double truth, double shift,
                   const Style& style) {
  const auto column = [&](double BridgeResult::* member) {
    std::vector<double> values(runs.size());
    std::ranges::transform(runs, values.begin(), member);
    return torch::tensor(values, torch::kDouble);
  };
  const Tensor error = column(&BridgeResult::log_evidence) - truth;
  const Tensor reach = 2 * column(&BridgeResult::standard_error);
  const Tensor position = torch::arange(error.size(0)) + 1 + shift;
  panel.error_bars(position, error - reach, error + reach, {.color = style.color}).scatter(position, error, style);
  return error.square().mean().sqrt().item<double>();
}

Metrics bridge_modes(Figure& figure) {
  constexpr double kTruth = -20;
  const Distribution modes = skewed_modes();
  const auto log_density = [&](const Tensor& points) { return modes.log_prob(points) + kTruth; };

  // A pilot run would find the modes. With a mixture fitted to it, the Warp-U move carries NUTS from one to another.
  const Distribution mixture = fit_warp_mixture(modes.sample({1000}), WarpMixtureOptions().components(5));
  const Posterior target(log_density, modes.sample());
  const mcmc::Sampler local = mcmc::nuts_sampler(NutsOptions().target_acceptance(0.95));  // for the steep side
  const Draws draws = run_chains(target, mcmc::cycle({local, mcmc::warp_u_sampler(mixture)}));
  const BridgeResult from_chains = bridge_sampling(target, draws, BridgeOptions().warp(Warp::kU));
  std::cout << from_chains;
  const Tensor chain = draws["x"][0];
  figure.panel("One chain, by the move's component", "x[0]", "x[1]")
      .scatter_by_label(chain.select(1, 0), chain.select(1, 1), draws.statistics()["component"][0], {.size = 0.6});

  // On exact draws, Warp-U takes five evaluations for each, so the plain bridge gets five times as many.
  std::vector<BridgeResult> warped;
  std::vector<BridgeResult> plain;
  for (int run = 0; run < 10; ++run) {
    warped.push_back(bridge_sampling(log_density, modes.sample({2000}), BridgeOptions().components(5)));
    plain.push_back(bridge_sampling(log_density, modes.sample({10000}), BridgeOptions().warp(Warp::kII)));
  }
  Panel& panel = figure.panel("10,000 evaluations each", "run", "error of the log evidence");
  panel.line(torch::tensor({0.5, 10.5}), torch::zeros({2}), {.color = kGrey});
  return {{"modes_log_evidence", from_chains.log_evidence},
          {"modes_true_log_evidence", kTruth},
          {"modes_error", std::abs(from_chains.log_evidence - kTruth)},
          {"plain_rmse", show_errors(panel, plain, kTruth, -0.15, {.color = kOrange, .label = "plain bridge"})},
          {"warp_u_rmse", show_errors(panel, warped, kTruth, 0.15, {.color = kBlue, .label = "Warp-U"})}};
}

Metrics evidence(const Arguments& arguments) {
  seed(arguments.seed);
  const std::vector<std::string> columns{"y", "x", "z"};
  const Tensor table = arguments.data.empty() ? simulated_timber() : read_table(arguments.data).matrix(columns);
  Figure figure;
  Metrics metrics = compare_regressions(table, figure);
  std::ranges::copy(bridge_modes(figure), std::back_inserter(metrics));
  figure.save(arguments.out / "evidence.png");
  return metrics;
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, "evidence", "", evidence); }
