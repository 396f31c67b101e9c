// Each component at fixed parameters, against statsmodels or the dense normal distribution that it stands for.
#include "reference.h"
#include "series.h"

namespace credence::test {
namespace {

using namespace sts;
namespace sm = statsmodels;

Tensor moments_at(const Distribution& each, const Shape& steps) {
  const Tensor chosen = at::tensor(steps);
  return at::cat({each.mean().index_select(0, chosen), each.variance().index_select(0, chosen)});
}

testing::AssertionResult matches(const Distribution& each, const std::vector<double>& expected, int64_t state = -1) {
  const Tensor found = moments_at(each, {15, 22, 143});
  return near(state < 0 ? found : found.select(1, state), numbers(expected), 1e-7);
}

void expect_outputs(const Sum& model, const Horizon& horizon, const std::vector<double>& log_likelihood,
                    const std::vector<double>& forecast, const std::vector<double>& one_step) {
  const Tensor terms = model->state_space().pointwise_log_prob(model->series().unsqueeze(1));
  EXPECT_TRUE(close(terms.slice(0, 15).sum(0, true), numbers(log_likelihood), 1e-9));
  EXPECT_TRUE(close(terms.sum(), model->log_likelihood()));
  EXPECT_TRUE(near(moments_at(model->forecast(horizon), {0, 11}), numbers(forecast), 1e-8));
  EXPECT_TRUE(matches(model->one_step_predictions(), one_step));
}

TEST(Components, TrendAndSeasonMatchStatsmodels) {
  Sum model(LocalLinearTrend{}, Seasonal(12));
  model->observe(gapped_passengers())
      .assign({{"observation_scale", 0.012},
               {"trend.level_scale", 0.026},
               {"trend.slope_scale", 0.002},
               {"seasonal.drift_scale", 0.008}});
  expect_outputs(model, 12, sm::kBasicLogLikelihood, sm::kBasicForecast, sm::kBasicOneStep);
  const auto parts = model->decompose();
  EXPECT_TRUE(matches(parts.at("trend"), sm::kBasicLevel));
  EXPECT_TRUE(matches(parts.at("seasonal"), sm::kBasicSeason));
  EXPECT_TRUE(matches(model->smoothed_states("trend"), sm::kBasicSlope, 1));
  EXPECT_TRUE(matches(model->filtered_states("trend"), sm::kBasicFilteredSlope, 1));
}

TEST(Components, WavesAutoregressionAndRegressionMatchStatsmodels) {
  Sum model(LocalLevel{}, SmoothSeasonal(11.5, 3), Autoregressive(2), Regression{});
  model->observe(gapped_passengers(), waves(144))
      .assign({{"observation_scale", 0.02},
               {"level.level_scale", 0.03},
               {"seasonal.drift_scale", 0.005},
               {"autoregressive.noise_scale", 0.04},
               {"autoregressive.ar_partials", numbers({0.5, -0.2})},
               {"regression.weights", numbers({0.1, -0.05})}});
  EXPECT_TRUE(close(model->values()["autoregressive.ar"], numbers({0.6, -0.2})));
  expect_outputs(model, waves(156).slice(0, 144), sm::kMixedLogLikelihood, sm::kMixedForecast, sm::kMixedOneStep);
  EXPECT_TRUE(matches(model->decompose().at("autoregressive"), sm::kMixedAutoregressive));
}

TEST(Components, ArimaMatchesStatsmodels) {
  Sum seasonal = without_noise(Arima(ArimaOptions(1, 1, 1).seasonal(1, 1, 1, 12)));
  seasonal->observe(gapped_passengers())
      .assign({{"arima.noise_scale", 0.04},
               {"arima.ar_partials", 0.3},
               {"arima.ma_partials", 0.5},
               {"arima.seasonal_ar_partials", -0.2},
               {"arima.seasonal_ma_partials", 0.6}});
  expect_outputs(seasonal, 12, sm::kSarimaLogLikelihood, sm::kSarimaForecast, sm::kSarimaOneStep);

  Sum drifting = without_noise(Arima(ArimaOptions(2, 1, 2).constant(true)));
  drifting->observe(gapped_passengers())
      .assign({{"arima.noise_scale", 0.1},
               {"arima.ar_partials", numbers({0.5, -0.2})},
               {"arima.ma_partials", numbers({0.4, 0.1})},
               {"arima.mean", 0.01}});
  EXPECT_TRUE(close(drifting->values()["arima.ma"], numbers({-0.36, -0.1})));
  expect_outputs(drifting, 12, sm::kArimaLogLikelihood, sm::kArimaForecast, sm::kArimaOneStep);
}

TEST(Components, ArimaIsStationaryAndInvertibleAtAnyValues) {
  seed(0);
  Arima arima(5, 0, 4);
  Sum model = without_noise(arima);
  model->observe(noise({30}));
  for (int trial = 0; trial < 10; ++trial) {
    model->assign({{"arima.ar_partials", noise({5}).tanh()}, {"arima.ma_partials", noise({4}).tanh()}});
    for (const Tensor& row : {model->values()["arima.ar"], -model->values()["arima.ma"]}) {
      const Tensor companion = at::cat({row.unsqueeze(0), at::eye(row.size(0) - 1, row.size(0), at::kDouble)});
      EXPECT_LT(at::linalg_eigvals(companion).abs().max().item<double>(), 1);
    }
    const Tensor variances = model->state_space().variance();
    EXPECT_TRUE(near(variances[29], variances[0], 1e-6));
  }
}

Tensor dense_log_prob(const Tensor& y, const Tensor& covariance) {
  return dist::MultivariateNormalFullCovariance(at::zeros_like(y), covariance).log_prob(y);
}

/// The covariance of a random walk that starts at zero.
Tensor walk_covariance(int64_t steps) {
  const Tensor time = at::arange(steps, at::kDouble);
  return at::minimum(time, time.unsqueeze(1));
}

TEST(Components, SemiLocalTrendIsTheNormalOfItsDifferences) {
  const Tensor y = log_passengers().slice(0, 0, 30);
  Sum model(SemiLocalLinearTrend{});
  model->observe(y).assign({{"observation_scale", 0.05},
                            {"trend.level_scale", 0.03},
                            {"trend.slope_scale", 0.02},
                            {"trend.slope_mean", 0.01},
                            {"trend.slope_correlation", 0.6}});
  const Tensor time = at::arange(29, at::kDouble);
  const Tensor lag = (time - time.unsqueeze(1)).abs();
  const Tensor covariance = 0.02 * 0.02 / (1 - 0.36) * at::pow(0.6, lag) +
                            (0.03 * 0.03 + 2 * 0.05 * 0.05) * (lag == 0).to(at::kDouble) -
                            0.05 * 0.05 * (lag == 1).to(at::kDouble);
  const Tensor terms = model->state_space().pointwise_log_prob(y.unsqueeze(1));
  EXPECT_TRUE(close(terms.slice(0, 1).sum(), dense_log_prob(y.diff() - 0.01, covariance)));
}

TEST(Components, DynamicRegressionIsItsGaussianProcess) {
  const Tensor y = log_passengers().slice(0, 0, 30);
  const Tensor x = waves(30);
  Sum model(DynamicRegression{});
  model->observe(y, x).assign({{"observation_scale", 0.05}, {"dynamic_regression.drift_scales", numbers({0.1, 0.02})}});
  const Tensor first = model->values()["dynamic_regression.initial_scales"];
  const auto of_weight = [&](int64_t k, double drift) {
    return first[k].square() + drift * drift * walk_covariance(30);
  };
  const auto of_column = [&](int64_t k) { return at::outer(x.select(1, k), x.select(1, k)); };
  const Tensor covariance =
      of_weight(0, 0.1) * of_column(0) + of_weight(1, 0.02) * of_column(1) + 0.0025 * at::eye(30, at::kDouble);
  EXPECT_TRUE(close(model->log_likelihood(), dense_log_prob(y, covariance), 1e-7));
  const Tensor weight = (of_weight(0, 0.1) * x.select(1, 0)).matmul(at::linalg_solve(covariance, y));
  EXPECT_TRUE(close(model->smoothed_states("dynamic_regression").mean().select(1, 0), weight, 1e-7));
}

TEST(Components, LongSeasonsAreCentredRandomWalks) {
  seed(0);
  const Tensor y = noise({25});
  Sum model(Seasonal(SeasonalOptions(3).steps_per_season(4)));
  model->observe(y).assign({{"observation_scale", 0.5}, {"seasonal.drift_scale", 0.2}});
  const Tensor season = at::arange(25).div(4, "floor").remainder(3);
  const Tensor alike = (season == season.unsqueeze(1)).to(at::kDouble) - 1.0 / 3;
  const Tensor signal = alike * (1e7 + 0.04 * walk_covariance(25));
  const Tensor expected = signal.matmul(at::linalg_solve(signal + 0.25 * at::eye(25, at::kDouble), y));
  EXPECT_TRUE(close(model->decompose().at("seasonal").mean(), expected, 1e-6));
}

TEST(Components, AllHarmonicsWithoutDriftAreTheSeasons) {
  Sum smooth(LocalLevel{}, SmoothSeasonal(SmoothSeasonalOptions(12, 6).drift(false)));
  Sum plain(LocalLevel{}, Seasonal(SeasonalOptions(12).drift(false)));
  smooth->observe(gapped_passengers());
  plain->observe(gapped_passengers());
  EXPECT_TRUE(close(smooth->forecast(15).mean(), plain->forecast(15).mean(), 1e-8));
  EXPECT_TRUE(close(smooth->forecast(15).stddev(), plain->forecast(15).stddev(), 1e-8));
}

TEST(Components, ImputationIsTheConditionalNormal) {
  const Tensor y = numbers({-1, 1, dist::kNaN, 2.4, dist::kNaN, 5});
  Sum model(LocalLevel{});
  model->observe(y).assign({{"observation_scale", 0.5}, {"level.level_scale", 2}});
  const Tensor all = 1e7 + 4 * walk_covariance(6) + 0.25 * at::eye(6, at::kDouble);
  const Tensor seen = ~y.isnan();
  const Tensor gain = at::linalg_solve(all.index({seen}).t().index({seen}), all.index({seen}));
  EXPECT_TRUE(close(model->impute().mean(), y.index({seen}).matmul(gain), 1e-6));
  EXPECT_TRUE(close(model->impute().variance(), all.diagonal() - (all.index({seen}) * gain).sum(0), 1e-6));
}

TEST(Components, ResultsAreMixturesOverDrawsAndAddUp) {
  const Sum model = everything();
  const Tensor ahead = waves(45).slice(0, 40);
  const Distribution forecast = model->forecast(ahead);
  ASSERT_EQ(forecast.event_shape(), (Shape{5, 2}));
  const Values draws = model->draws();
  std::vector<Tensor> means;
  std::vector<Tensor> variances;
  std::vector<Tensor> densities;
  for (int64_t draw = 0; draw < 3; ++draw) {
    // The second series alone, at one draw.
    Sum one(SumOptions(std::dynamic_pointer_cast<SumImpl>(model->clone())->options));
    for (const Tensor& raw : one->parameters()) raw.set_data(raw.new_empty({0}));
    one->observe(model->series().select(1, 1), model->regressors()).assign(draws.map([&](const Tensor& all) {
      return all[draw][1];
    }));
    means.push_back(one->forecast(ahead).mean());
    variances.push_back(one->forecast(ahead).variance());
    // The density of a path is that of the longer series over that of the shorter.
    const Tensor before = one->log_likelihood();
    one->observe(at::cat({one->series(), forecast.mean().select(1, 1)}), waves(45));
    densities.push_back(one->log_likelihood() - before);
  }
  EXPECT_TRUE(close(forecast.mean().select(1, 1), at::stack(means).mean(0), 1e-8));
  EXPECT_TRUE(
      close(forecast.variance().select(1, 1), at::stack(variances).mean(0) + at::stack(means).var(0, false), 1e-8));
  const Tensor second_only = forecast.mean().index_fill(1, at::zeros({1}, at::kLong), dist::kNaN);
  EXPECT_TRUE(close(forecast.log_prob(second_only), at::stack(densities).logsumexp(0) - std::log(3), 1e-8));
  EXPECT_TRUE(close(forecast.cdf(forecast.quantile(0.9)), at::full({5, 2}, 0.9, at::kDouble), 1e-8));

  Tensor total = at::zeros({45, 2}, at::kDouble);
  for (const auto& [name, part] : model->decompose(ahead)) total += part.mean();
  EXPECT_TRUE(close(total.slice(0, 40), forecast.mean(), 1e-8));
  EXPECT_TRUE(close(total[22][0], model->impute().mean()[22][0], 1e-8));
  EXPECT_EQ(model->filtered_states("seasonal_2").batch_shape(), (Shape{40, 2, 4}));
  EXPECT_TRUE(close(model->filtered_states("trend").mean()[39], model->smoothed_states("trend").mean()[39], 1e-8));
  EXPECT_TRUE(near(everything(at::kFloat)->forecast(ahead).stddev().to(at::kDouble), forecast.stddev(), 1e-3));
}

TEST(Components, ForecastSamplesAreWholePaths) {
  Sum model(LocalLevel{});
  model->observe(nile()).assign({{"observation_scale", 30}, {"level.level_scale", 40}});
  const Distribution forecast = model->forecast(4);
  const Tensor paths = forecast.sample({20'000}, make_generator(0));
  const Tensor noise_part = 900 * at::eye(4, at::kDouble);
  EXPECT_TRUE(near(paths.t().cov(), forecast.variance()[0] - 900 + 1600 * walk_covariance(4) + noise_part, 0.05));
  EXPECT_TRUE(close(paths.mean(0) / 1000, forecast.mean() / 1000, 1.5e-3));
}

TEST(Components, DriftingWeightsTakeRegressorsInAnyUnits) {
  const Tensor x = waves(105).select(1, 1);
  const auto results = [&](double unit) {
    Sum model(LocalLevel{}, DynamicRegression{});
    model->observe(nile(), unit * x.slice(0, 0, 100));
    EXPECT_TRUE(model->one_step_predictions().stddev()[0].isinf().item<bool>()) << unit;
    EXPECT_TRUE(model->state_space().variance().isinf().all().item<bool>()) << unit;
    return at::cat({model->log_likelihood().view(1), model->forecast(unit * x.slice(0, 100)).stddev(),
                    unit * model->smoothed_states("dynamic_regression").stddev().flatten()});
  };
  for (const double unit : {1e-13, 1e13}) EXPECT_TRUE(near(results(unit), results(1), 1e-6)) << unit;
}

TEST(Components, Float32ForecastsSurviveStatesThatAreHardToTellApart) {
  const auto short_year = [] { return Sum(LocalLinearTrend{}, SmoothSeasonal(365.25, 4)); };
  const auto shared_harmonic = [] { return Sum(LocalLevel{}, SmoothSeasonal(12.0, 2), SmoothSeasonal(36.0, 3)); };
  for (const auto& make : std::vector<std::function<Sum()>>{short_year, shared_harmonic}) {
    Sum wide = make();
    Sum narrow = make();
    const Distribution expected = wide->observe(log_passengers()).forecast(3);
    const Distribution found = narrow->observe(log_passengers().to(at::kFloat)).forecast(3);
    EXPECT_TRUE(near(found.stddev().to(at::kDouble), expected.stddev(), 1e-4));
    EXPECT_TRUE(near(narrow->log_likelihood().to(at::kDouble), wide->log_likelihood(), 1e-4));
    const Tensor paths = found.sample({2000}, make_generator(0));
    EXPECT_TRUE(near(paths.std(0), found.stddev(), 0.08));
    for (const Tensor& each : {paths, found.mean(), found.log_prob(paths[0]), narrow->impute().mean()})
      EXPECT_EQ(each.scalar_type(), at::kFloat);
  }
  EXPECT_TRUE(throws(
      [&] { return Sum(LocalLinearTrend{}, SmoothSeasonal(365.25, 5))->observe(nile().slice(0, 0, 60)).forecast(1); },
      {"barely tells"}));
}

TEST(Components, SeasonsMayShareHarmonics) {
  seed(0);
  const Tensor y = (at::arange(700, at::kDouble) * 0.26).sin() + noise({700});
  const auto fixed = [](double period, int64_t harmonics) {
    return SmoothSeasonal(SmoothSeasonalOptions(period, harmonics).drift(false));
  };
  // The day's first harmonic is the week's seventh, and its second is the only one of half a day.
  Sum shared(LocalLevel{}, fixed(24, 2), fixed(168, 8));
  Sum apart(LocalLevel{}, fixed(12, 1), fixed(168, 8));
  Sum plain(LocalLevel{}, fixed(24, 12), Seasonal(SeasonalOptions(24).drift(false)));
  Sum alone(LocalLevel{}, Seasonal(SeasonalOptions(24).drift(false)));
  for (auto [found, expected] : {std::pair(shared, apart), std::pair(plain, alone)}) {
    EXPECT_TRUE(close(found->observe(y).log_likelihood(), expected->observe(y).log_likelihood(), 1e-7));
    EXPECT_TRUE(close(found->forecast(3).quantile(0.9), expected->forecast(3).quantile(0.9), 1e-7));
    EXPECT_TRUE(found->decompose().at("seasonal").stddev().isfinite().all().item<bool>());
  }
}

TEST(Components, BadInputIsRefused) {
  EXPECT_TRUE(throws([] { Seasonal(1); }, {"seasons is 1"}));
  EXPECT_TRUE(throws([] { SmoothSeasonal(7.0, 4); }, {"harmonics is 4", "1 to 3"}));
  EXPECT_TRUE(throws([] { Arima(1, -1, 0); }, {"differences is -1"}));
  EXPECT_TRUE(throws([] { Arima(ArimaOptions(1, 0, 0).seasonal_ma(1)); }, {"period is 1"}));
  const LocalLevel level;
  EXPECT_TRUE(throws([&] { return Sum(level, level); }, {"component 1", "twice"}));
  Sum drifting(LocalLevel{}, DynamicRegression(DynamicRegressionOptions().diffuse(true)));
  const Tensor ramp = at::linspace(1, 2, 20, at::kDouble);
  EXPECT_TRUE(throws([&] { drifting->observe(ramp.sin(), 1e12 * ramp); }, {"2e+12", "rescale the regressors"}));
  EXPECT_NO_THROW(drifting->observe(ramp.sin(), 1e6 * ramp));

  Sum model(level, Regression{});
  const Tensor y = nile();
  EXPECT_TRUE(throws([&] { return model->forecast(3); }, {"no series yet"}));
  EXPECT_TRUE(throws([&] { model->observe(y); }, {"none were given"}));
  EXPECT_TRUE(throws([&] { model->observe(y, waves(99)); }, {"[100]", "[99, 2]"}));
  EXPECT_TRUE(throws([&] { model->observe(y / 0, waves(100)); }, {"series[0]", "inf"}));
  EXPECT_TRUE(throws([&] { model->observe(y, waves(100).log()); }, {"regressors[0, 0]"}));
  model->observe(y, waves(100));
  EXPECT_TRUE(throws([&] { model->observe(y, noise({100, 3})); }, {"[100, 3]", "[100, 2]"}));
  EXPECT_TRUE(throws([&] { return model->forecast(3); }, {"give those of the steps ahead"}));
  EXPECT_TRUE(throws([&] { return model->forecast(noise({3, 3})); }, {"[3, 3]", "[2]"}));
  EXPECT_TRUE(throws([&] { model->assign({{"level", 1}}); }, {"no parameter \"level\"", "level.level_scale"}));
  EXPECT_TRUE(throws([&] { return model->smoothed_states("regression"); }, {"has no states"}));
  EXPECT_TRUE(throws([&] { return model->smoothed_states("trend"); }, {"no component \"trend\""}));
  EXPECT_TRUE(throws([&] { Sum(Regression(RegressionOptions().columns({2})))->observe(y, waves(100)); }, {"0 to 1"}));

  Sum seasons(LocalLevel{}, Seasonal(4));
  seasons->observe(y.index_fill(0, at::arange(1, 100, 4), dist::kNaN));
  EXPECT_TRUE(seasons->forecast(1).variance().isfinite().item<bool>());
  EXPECT_TRUE(throws([&] { return seasons->forecast(2); }, {"infinite variance"}));
}

}  // namespace
}  // namespace credence::test
