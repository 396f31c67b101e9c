// Maximum likelihood, NUTS and VI, against published values and quadrature.
#include "reference.h"
#include "series.h"

namespace credence::test {
namespace {

using namespace sts;

double variance_of(const Values& values, const char* name) { return values[name].square().item<double>(); }

TEST(MaximumLikelihood, Nile) {
  Sum model(LocalLevel{});
  const Maximum maximum = model->observe(nile()).maximize_likelihood();
  EXPECT_TRUE(maximum.is_reliable()) << maximum;
  EXPECT_NEAR(variance_of(maximum.values, "observation_scale"), 15099, 1);
  EXPECT_NEAR(variance_of(maximum.values, "level.level_scale"), 1469.1, 0.1);
  EXPECT_NEAR(maximum.log_likelihood.item<double>(), -632.5456, 1e-4);
  EXPECT_TRUE(close(model->log_likelihood(), maximum.log_likelihood));

  const MapResult same = find_map(model->posterior(), MapOptions().prior(false));
  EXPECT_NEAR(variance_of(same.values, "level.level_scale"), 1469.1, 0.1);
  EXPECT_NEAR(same.log_density, -632.5456, 1e-4);
}

TEST(MaximumLikelihood, AirPassengersInAnyUnits) {
  for (const double unit : {1.0, 1e-6, 1e7}) {
    Sum model(LocalLinearTrend{}, Seasonal(12));
    const Maximum maximum = model->observe(unit * log_passengers()).maximize_likelihood();
    const Values found = maximum.values.map([&](const Tensor& value) { return value / unit; });
    EXPECT_TRUE(maximum.is_reliable()) << maximum;
    EXPECT_NEAR(variance_of(found, "observation_scale"), 1.30e-4, 0.01e-4);
    EXPECT_NEAR(variance_of(found, "trend.level_scale"), 7.0e-4, 0.05e-4);
    EXPECT_NEAR(variance_of(found, "trend.slope_scale"), 0, 1e-12);
    EXPECT_NEAR(variance_of(found, "seasonal.drift_scale"), 6.4e-5, 0.05e-5);
  }
}

TEST(MaximumLikelihood, AirlineModel) {
  Sum model = without_noise(Arima(ArimaOptions(0, 1, 1).seasonal(0, 1, 1, 12)));
  const Maximum maximum = model->observe(log_passengers()).maximize_likelihood();
  const Tensor found = at::stack({maximum["arima.ma"][0], maximum["arima.seasonal_ma"][0],
                                  maximum["arima.noise_scale"].square(), maximum.log_likelihood});
  EXPECT_TRUE(near(found, numbers(statsmodels::kAirlineMaximum), 1e-4)) << maximum;
}

TEST(MaximumLikelihood, RegressionAloneIsLeastSquares) {
  seed(0);
  const Tensor x = at::cat({noise({60, 2}) * numbers({1e-3, 1e4}), at::ones({60, 1}, at::kDouble)}, 1);
  const Tensor y = x.matmul(numbers({2e3, -1e-4, 50})) + noise({60});
  const Tensor weights = std::get<0>(at::linalg_lstsq(x, y.unsqueeze(1))).squeeze(1);
  const Maximum plain = Sum(Regression{})->observe(y, x).maximize_likelihood();
  EXPECT_TRUE(near(plain["regression.weights"], weights, 1e-5));
  EXPECT_TRUE(near(plain["observation_scale"], (y - x.matmul(weights)).square().mean().sqrt(), 1e-5));
  const Maximum sparse = Sum(SparseRegression{})->observe(y, x).maximize_likelihood();
  EXPECT_TRUE(near(sparse["sparse_regression.weights"], weights, 1e-5));
  EXPECT_THAT(sparse.warnings, testing::ElementsAre(testing::HasSubstr("nothing shrinks")));
}

TEST(MaximumLikelihood, EachSeriesOfABatchIsFittedAsIfAlone) {
  seed(0);
  const Tensor x = noise({80, 5, 2});
  Tensor y = (noise({5, 80}).cumsum(1).t() + noise({80, 5}) + x.sum(2)) * numbers({1, 1e-3, 1e3, 1, 1});
  y.select(1, 3).slice(0, 10, 30).fill_(dist::kNaN);
  const auto make = [] { return Sum(LocalLevel{}, Regression{}); };
  const Maximum all = make()->observe(y, x).maximize_likelihood(MaximumOptions().threads(2));
  EXPECT_TRUE(all.is_reliable()) << all;
  const Maximum serial = make()->observe(y, x).maximize_likelihood(MaximumOptions().threads(1));
  for (const auto& [name, value] : all.values) EXPECT_TRUE(value.equal(serial[name])) << name;
  for (int64_t i = 0; i < 5; ++i) {
    const Maximum one = make()->observe(y.select(1, i), x.select(1, i)).maximize_likelihood();
    for (const auto& [name, value] : one.values) EXPECT_TRUE(near(all[name][i], value, 1e-4)) << name;
  }
}

TEST(MaximumLikelihood, FrozenParametersStay) {
  LocalLevel level;
  level->level_scale.initialize(number(1e-9));
  level->level_scale.trainable(false);
  const Maximum maximum = Sum(level)->observe(nile().to(at::kFloat)).maximize_likelihood();
  EXPECT_TRUE(near(maximum["level.level_scale"], number(1e-9), 1e-5));
  EXPECT_TRUE(near(maximum["observation_scale"], nile().std(), 1e-5));
  EXPECT_EQ(maximum["observation_scale"].scalar_type(), at::kFloat);
}

TEST(DegenerateSeries, ConstantOnesForecastTheConstant) {
  for (const double value : {0.0, 0.1, -3e8}) {
    Sum model(LocalLinearTrend{}, Seasonal(4));
    const Maximum maximum = model->observe(at::full({30}, value, at::kDouble)).maximize_likelihood();
    EXPECT_THAT(maximum.warnings, testing::ElementsAre(testing::HasSubstr("explains the series exactly"))) << maximum;
    EXPECT_TRUE(close(model->forecast(5).mean(), at::full({5}, value, at::kDouble)));
    EXPECT_LT(model->forecast(5).stddev().max().item<double>(), 1e-5 * (1 + std::abs(value)));
  }
  const Maximum batch = Sum(LocalLevel{})->observe(at::stack({nile(), 0 * nile()}, 1)).maximize_likelihood();
  EXPECT_THAT(batch.warnings, testing::ElementsAre(testing::StartsWith("Series 1:")));
  EXPECT_NEAR(batch["observation_scale"][0].square().item<double>(), 15099, 1);
}

TEST(DegenerateSeries, ShortAndMissingOnesAreRefusedOrFlagged) {
  Sum model(LocalLinearTrend{}, Seasonal(12));
  EXPECT_TRUE(throws([&] { model->observe(nile().slice(0, 0, 13)); }, {"13 values", "13 states"}));
  EXPECT_TRUE(throws([&] { model->observe(nile().slice(0, 0, 1)); }, {"1 values"}));
  EXPECT_TRUE(throws([&] { model->observe(nile().slice(0, 0, 0)); }, {"not empty"}));
  EXPECT_TRUE(throws([&] { model->observe(nile() * dist::kNaN); }, {"every value of the series is missing"}));
  EXPECT_TRUE(throws([&] { model->observe(at::stack({nile(), nile() * dist::kNaN}, 1)); }, {"series 1 is missing"}));
  EXPECT_THAT(model->observe(nile().slice(0, 0, 15)).maximize_likelihood().warnings,
              testing::Contains(testing::HasSubstr("fewer values than parameters")));
}

TEST(DegenerateSeries, SixStepsWithGapsFitAndImpute) {
  Sum model(LocalLinearTrend{});
  model->observe(numbers({-1, 1, dist::kNaN, 2.4, dist::kNaN, 5})).maximize_likelihood();
  for (const bool has_draws : {false, true}) {
    if (has_draws) model->set_draws(nuts(model->posterior(), NutsOptions().draws(200).generator(make_generator(0))));
    const Distribution filled = model->impute();
    EXPECT_TRUE(close(filled.mean(), numbers({-1, 1, 1.6, 2.4, 3.7, 5}), 0.08));
    EXPECT_TRUE((filled.stddev() > 1e-6).equal(model->series().isnan()));
    EXPECT_TRUE(close(filled.quantile(0.9)[3], number(2.4)));
  }
}

/// The posterior means and deviations of Nile's two log scales, on a grid, with the dense density of its differences.
std::pair<Tensor, Tensor> nile_by_quadrature(const Distribution& level_prior) {
  const Tensor changes = nile().diff();
  const Tensor lag = (at::arange(99) - at::arange(99).unsqueeze(1)).abs();
  const auto [spectrum, basis] = at::linalg_eigh(2 * (lag == 0).to(at::kDouble) - (lag == 1).to(at::kDouble));
  const Tensor grid =
      at::cartesian_prod({at::linspace(3.5, 5.5, 60, at::kDouble), at::linspace(0, 5.5, 160, at::kDouble)});
  const Tensor variances = (2 * grid.narrow(1, 0, 1)).exp() * spectrum + (2 * grid.narrow(1, 1, 1)).exp();
  const Tensor log_level = grid.select(1, 1);
  const Tensor weights = (dist::Normal(0, variances.sqrt()).log_prob(changes.matmul(basis)).sum(1) +
                          dist::Normal((0.5 * changes.std(false)).log(), 2).log_prob(grid.select(1, 0)) +
                          level_prior.log_prob(log_level.exp()) + log_level)
                             .softmax(0);
  const Tensor mean = weights.matmul(grid);
  return {mean, weights.matmul((grid - mean).square()).sqrt()};
}

Tensor log_scales(const Draws& draws) {
  return at::stack({draws["observation_scale"].flatten(), draws["level.level_scale"].flatten()}, 1).log();
}

TEST(SeriesPosterior, NutsMatchesQuadratureWithDefaultAndOwnPriors) {
  const Distribution usual = dist::LogNormal((0.5 * nile().diff().std(false)).log(), 2);
  for (const bool is_own : {false, true}) {
    LocalLevel level;
    // A prior on the whole line is cut down to positive scales.
    if (is_own) level->level_scale.prior(dist::Normal(15, 5));
    Sum model(level);
    model->observe(1e-3 * nile());  // default priors follow the latest series
    const Draws draws =
        nuts(model->observe(nile()).posterior(), NutsOptions().warmup(300).generator(make_generator(0)));
    EXPECT_TRUE(draws.is_reliable()) << draws;
    const auto [mean, deviation] = nile_by_quadrature(is_own ? dist::Normal(15, 5) : usual);
    EXPECT_LT(((log_scales(draws).mean(0) - mean) / deviation).abs().max().item<double>(), 0.12);
    EXPECT_TRUE(near(log_scales(draws).std(0), deviation, 0.1));
    model->set_draws(draws, 50);
    EXPECT_EQ(model->draws()["observation_scale"].sizes(), at::IntArrayRef{50});
    model->maximize_likelihood();
    EXPECT_EQ(model->draws()["observation_scale"].sizes(), at::IntArrayRef{1});
  }
}

TEST(SeriesPosterior, NutsMixesWhereAScaleMayBeZero) {
  Sum model(LocalLinearTrend{}, Seasonal(12));
  const Draws draws =
      nuts(model->observe(log_passengers()).posterior(), NutsOptions().draws(500).generator(make_generator(0)));
  EXPECT_GT(draws.min_ess_bulk(), 600) << draws;
}

TEST(SeriesPosterior, ViComesNearQuadrature) {
  Sum model(LocalLevel{});
  const ViResult result = vi(model->observe(nile()).posterior(), ViOptions().steps(1000).generator(make_generator(0)));
  const auto [mean, deviation] = nile_by_quadrature(dist::LogNormal((0.5 * nile().diff().std(false)).log(), 2));
  EXPECT_LT(((log_scales(result.draws).mean(0) - mean) / deviation).abs().max().item<double>(), 0.25);
  model->set_draws(result.draws);
  EXPECT_NEAR(model->forecast(1).mean().item<double>(), 798, 10);
}

TEST(SeriesPosterior, DefaultPriorsLeaveRoomForAnIntercept) {
  seed(0);
  const auto mode_of = [](Sum model, const Tensor& y, const Tensor& x) {
    return find_map(model->observe(y, x).posterior()).values["regression.weights"];
  };
  const Tensor years = at::arange(1980, 2020, at::kDouble);
  const Tensor y = 0.5 * (years - 2000) + noise({40});
  EXPECT_NEAR(mode_of(Sum(Regression{}), y, at::stack({years, at::ones_like(years)}, 1))[0].item<double>(), 0.5, 0.05);
  EXPECT_NEAR(mode_of(Sum(Regression{}, Arima(ArimaOptions(0, 0, 1).constant(true))), y, years).item<double>(), 0.5,
              0.05);
  const Tensor quarters = at::eye(4, at::kDouble).repeat({10, 1});
  const Tensor level = 1000 + noise({40});
  EXPECT_TRUE(near(mode_of(Sum(Regression{}), level, quarters), level.view({10, 4}).mean(0), 1e-5));
}

TEST(SeriesPosterior, AHorseshoeShrinksIdleWeights) {
  seed(0);
  const Tensor x = noise({60, 12});
  const Tensor y = 0.2 * noise({60}).cumsum(0) + 3 * x.select(1, 0) - 2 * x.select(1, 1) + 0.5 * noise({60});
  Sum model(LocalLevel{}, SparseRegression{});
  const Tensor unshrunk = model->observe(y, x).maximize_likelihood()["sparse_regression.weights"];
  const Draws draws =
      nuts(model->posterior(), NutsOptions().chains(2).warmup(200).draws(200).generator(make_generator(0)));
  model->set_draws(draws);
  const Tensor weights = model->values()["sparse_regression.weights"];
  EXPECT_TRUE(close(weights, std::get<0>(draws.flat()["sparse_regression.weights"].median(0))));
  EXPECT_TRUE(close(weights.slice(0, 0, 2), numbers({3, -2}), 0.1));
  EXPECT_LT(weights.slice(0, 2).norm().item<double>(), 0.5 * unshrunk.slice(0, 2).norm().item<double>());
}

TEST(SeriesPosterior, EveryComponentReplaysWithTheRightGradient) {
  const Posterior posterior = everything()->posterior();
  const Tensor z = posterior.start() + 0.1;
  Evaluator evaluator(posterior);
  std::vector<double> point(z.const_data_ptr<double>(), z.const_data_ptr<double>() + z.numel());
  std::vector<double> gradient(point.size());
  evaluator.evaluate(point, gradient);
  for (size_t i = 0; i < point.size(); ++i) {
    std::vector<double> other = point;
    other[i] += 1e-5;
    const double above = evaluator.evaluate(other);
    other[i] -= 2e-5;
    EXPECT_NEAR(gradient[i], (above - evaluator.evaluate(other)) / 2e-5, 1e-4 * (1 + std::abs(gradient[i])))
        << posterior.coordinate_name(static_cast<int64_t>(i));
  }
  EXPECT_EQ(evaluator.report().eager_reason, "");
}

}  // namespace
}  // namespace credence::test
