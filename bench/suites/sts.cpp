// The whole maximum-likelihood fit of a structural time series, from making the model to having its parameters.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include "suite.h"

namespace {

using namespace credence;

/// The peers fit at least this many series of a batch, and their times are scaled.
constexpr int64_t kComparedSeries = 8;
/// dynamax fits this many steps of the long series, and its time is scaled.
constexpr int64_t kComparedSteps = 2000;

sts::Sum level() { return sts::Sum(sts::LocalLevel()); }
sts::Sum trend() { return sts::Sum(sts::LocalLinearTrend()); }
sts::Sum trend_and_season() { return sts::Sum(sts::LocalLinearTrend(), sts::Seasonal(12)); }

/// The root of the sum of the variances, averaged over the compared series.
double total_scale(const sts::Maximum& maximum) {
  const Tensor scales = at::stack(maximum.values.tensors()).square().sum(0).sqrt();
  return scales.reshape({-1}).slice(0, 0, kComparedSeries).mean().item<double>();
}

Tensor noise(double scale, int64_t steps, int64_t series) { return scale * at::randn({steps, series}, at::kDouble); }

/// Any twelve effects in a row sum to noise.
Tensor season(double scale, int64_t steps, int64_t series) {
  Tensor effects = noise(scale, steps, series);
  effects.slice(0, 0, 11).mul_(10);
  for (int64_t t = 11; t < steps; ++t) effects[t] -= effects.slice(0, t - 11, t).sum(0);
  return effects;
}

}  // namespace

int main(int argc, char** argv) {
  const bench::Suite suite(argc, argv);
  const auto run = [&](const std::string& name, const std::string& data, sts::Sum (*make)(), const Tensor& y) {
    if (!suite.wants(name)) return;
    suite.share(data, y);
    sts::Maximum maximum;
    const double microseconds = bench::least_microseconds([&] { maximum = make()->observe(y).maximize_likelihood(); });
    require(maximum.converged.all().item<bool>(), "{}: {}", name, maximum.warnings);
    if (y.size(0) > kComparedSteps) {
      const double part = total_scale(make()->observe(y.slice(0, 0, kComparedSteps)).maximize_likelihood());
      suite.share(data + "_part", at::tensor({static_cast<double>(kComparedSteps), total_scale(maximum) - part}));
    }
    bench::Suite::report({name, microseconds * 1e-6, total_scale(maximum), 0.01 * total_scale(maximum)});
  };

  seed(0);
  run("trend and season, 144 steps", "air", trend_and_season,
      read_table(CREDENCE_DATA_DIR "/air_passengers.csv").column("passengers").log());
  const auto wandering = [](int64_t steps) {
    return ((noise(0.05, steps, 1).cumsum(0) + noise(0.5, steps, 1)).cumsum(0) + noise(1, steps, 1)).squeeze(1);
  };
  run("trend, 100000 steps", "long", trend, wandering(100'000));
  run("trend and season, 1000 series of 144 steps", "many", trend_and_season,
      (noise(0.001, 144, 1000).cumsum(0) + noise(0.026, 144, 1000)).cumsum(0) + season(0.008, 144, 1000) +
          noise(0.012, 144, 1000));
  run("level, 1000 series of 97 steps", "levels", level, noise(0.3, 97, 1000).cumsum(0) + noise(1, 97, 1000));
  run("trend, 10007 steps", "medium", trend, wandering(10'007));
}
