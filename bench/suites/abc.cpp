// ABC-SMC to a given tolerance, and EP-ABC. pyABC's 1,000 weighted particles have an effective size of at most
// 1,000. That of these 2,000 is printed.
#include <credence/distributions/normal.h>
#include <credence/distributions/uniform.h>
#include <credence/ep/abc.h>
#include <credence/smc/abc.h>

#include "suite.h"
#include "support/two_moons.h"

namespace {

using namespace credence;

/// The check is the posterior mean of `statistic`.
void time_abc(const bench::Suite& suite, const std::string& name, const Distribution& prior, const Simulator& simulator,
              const Tensor& observed, double tolerance, Tensor (*statistic)(const Tensor&), double allowed) {
  if (!suite.wants(name)) return;
  AbcResult result;
  const double microseconds = bench::least_microseconds([&] {
    result = abc_smc(prior, simulator, observed,
                     AbcOptions().particles(500).tolerance(tolerance).generator(make_generator(0)));
  });
  fmt::println(stderr, "{}: effective size {:.0f}, {} simulations", name, result.draws.min_ess_bulk(),
               result.simulations);
  bench::Suite::report(
      {name, microseconds / 1e6, statistic(result.draws.flat()["theta"]).mean().item<double>(), allowed});
}

void time_ep_abc(const bench::Suite& suite, int64_t sites) {
  const std::string name = fmt::format("ep_abc_{}", sites);
  if (!suite.wants(name)) return;
  const Tensor x = at::stack({at::ones({sites}), at::linspace(-1, 1, sites)}, 1).to(at::kDouble);
  const Tensor y = x.sum(1) + normal_noise(x.select(1, 0), make_generator(1));
  suite.share(name, at::cat({x, y.unsqueeze(1)}, 1));
  const auto simulator = [&](const Tensor& w, int64_t site, const Generator& generator) {
    const Tensor mean = w.mv(x[site]);
    return mean + normal_noise(mean, generator);
  };
  double slope = 0;
  const double microseconds = bench::least_microseconds([&] {
    const auto options = EpAbcOptions().matches(300 * sites).max_sweeps(2).generator(make_generator(0));
    slope = ep_abc(dist::Normal(at::zeros({2}, at::kDouble), 2), simulator, y, 0.3, options)
                .posterior.mean()[1]
                .item<double>();
  });
  bench::Suite::report({name, microseconds / 1e6, slope, 0.15});
}

}  // namespace

int main(int argc, char** argv) {
  const bench::Suite suite(argc, argv);
  const auto add_noise = [](const Tensor& theta, const Generator& generator) {
    return theta + 0.5 * normal_noise(theta, generator);
  };
  time_abc(
      suite, "normal_mean", dist::Normal(0, 1), add_noise, at::full({}, 2.0), 0.15,
      [](const Tensor& theta) { return theta; }, 0.1);
  time_abc(
      suite, "two_moons", dist::Uniform(-at::ones({2}, at::kDouble), 1), examples::two_moons, at::zeros({2}), 0.05,
      [](const Tensor& theta) { return theta.sum(1).abs(); }, 0.015);
  time_ep_abc(suite, 21);
  if (suite.names("ep_abc_67")) time_ep_abc(suite, 67);  // the work grows with the square
}
