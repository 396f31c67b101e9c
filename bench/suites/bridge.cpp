// Whole calls of bridge_sampling on given draws: fitting the warp, evaluating the density, solving and the error.
// The baseline, bridge_numpy.py, is the same method in NumPy and scikit-learn.
#include <credence/credence.h>

#include "suite.h"
#include "support/evidence_models.h"

int main(int argc, char** argv) {
  using namespace credence;
  const bench::Suite suite(argc, argv);
  const auto measure = [&](const std::string& name, const Tensor& draws, double tolerance, const auto& estimate) {
    if (!suite.wants(name)) return;
    suite.share(name, draws);
    double check = 0;
    const double seconds = 1e-6 * bench::least_microseconds([&] { check = estimate().log_evidence; });
    bench::Suite::report({name, seconds, check, tolerance});
  };
  const auto full = BridgeOptions().covariance(layers::Covariance::kFull);
  seed(0);

  const Tensor table = examples::simulated_timber();
  const Posterior timber = examples::TimberRegression{table.select(1, 2), table.select(1, 0)}.posterior();
  suite.share("timber", table);
  // The same density as the baseline writes it: for many points at once, and compiled before the timing.
  auto batched = compile([y = table.select(1, 0).unsqueeze(1),
                          x = (table.select(1, 2) - table.select(1, 2).mean()).unsqueeze(1)](const Tensor& points) {
    const auto z = points.t().contiguous().unbind();
    const Tensor squares =
        (y - z[1] - x * z[2]).square().sum(0) + 0.06 * (z[1] - 3000).square() + 6 * (z[2] - 185).square();
    const double half = static_cast<double>(y.size(0)) / 2 + 1;
    const double constant = 3 * std::log(180000) - std::numbers::ln2 + std::log(0.06 * 6) / 2 - half * math::kLogTwoPi;
    return constant + (3 + half) * z[0] - z[0].exp() * (180000 + squares / 2);
  });
  for (const int64_t length : {1000, 25000}) {
    const Draws draws = nuts(timber, NutsOptions().draws(length));
    measure(fmt::format("regression_{}", 4 * length), draws.unconstrained(), 0.02,
            [&] { return bridge_sampling(timber, draws, full); });
    measure(fmt::format("regression_batched_{}", 4 * length), draws.unconstrained(), 0.02,
            [&] { return bridge_sampling(std::ref(batched), draws.unconstrained(), full); });
  }

  const auto modes = examples::skewed_modes().as<dist::MixtureSameFamily>();
  const auto gumbel = modes.components().as<dist::Independent>().base().as<dist::Gumbel>();
  suite.share("weights", modes.weights().probs());
  suite.share("loc", gumbel.loc());
  suite.share("scale", gumbel.scale());
  const Posterior target([&](const Tensor& x) { return modes.log_prob(x); }, modes.sample());
  for (const int64_t length : {1001, 10000}) {
    const Tensor points = modes.sample({4, length});
    const Draws draws = Draws::independent({{"x", points}}, {}, points);
    measure(fmt::format("warp_u_{}", 4 * length), points, 0.06,
            [&] { return bridge_sampling(target, draws, BridgeOptions(full).components(5)); });
  }
}
