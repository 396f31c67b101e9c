#include <ATen/Parallel.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/normal.h>
#include <credence/export/torchscript.h>
#include <credence/layers/standardize.h>
#include <credence/prediction/predict.h>
#include <credence/save/save.h>
#include <credence/training/fit.h>
#include <unistd.h>

#include "mixtures/reference.h"
#include "mixtures/support.h"
#include "support/replay.h"

namespace credence::test {
namespace {

Distribution reference_start(const Tensor& x) {
  return dist::MixtureSameFamily(dist::Categorical::from_probs(doubles({0.2, 0.3, 0.5})),
                                 dist::Independent(dist::Normal(x.slice(0, 0, 3) / 2, 2.0), 1));
}

class Em : public testing::TestWithParam<bool> {
 protected:
  static layers::GaussianMixture layer_of(int64_t components) { return mixture_layer(components, GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(Full, Em, testing::Bool());

TEST_P(Em, FollowsScikitLearnFromTheSameStart) {
  const Tensor x = reference_rows();
  const auto& scores = GetParam() ? sklearn::kFullScores : sklearn::kDiagScores;
  const auto& at_end = GetParam() ? sklearn::kFullIterationsAndBic : sklearn::kDiagIterationsAndBic;
  auto layer = layer_of(3);
  auto options = EmOptions().start(reference_start(x)).regularization(1e-14).tolerance(0);
  EXPECT_NEAR(fit_em(layer, x, options.iterations(1)).log_likelihood, scores[0], 1e-10);
  const EmResult early = fit_em(layer, x, options.iterations(5));
  EXPECT_NEAR(early.log_likelihood, scores[1], 1e-10);
  EXPECT_FALSE(early.converged);
  EXPECT_THAT(early.warnings, testing::ElementsAre(testing::HasSubstr("not converged after 5")));
  EXPECT_TRUE(close(responsibilities(layer, x.slice(0, 0, 4)).flatten(),
                    doubles(GetParam() ? sklearn::kFullResponsibilities : sklearn::kDiagResponsibilities), 1e-9));

  const EmResult result = fit_em(layer, x, EmOptions().start(reference_start(x)));
  EXPECT_TRUE(result.is_reliable()) << result;
  EXPECT_NEAR(result.log_likelihood, scores[2], 1e-8);
  EXPECT_EQ(static_cast<double>(result.iterations), at_end[0]);
  EXPECT_NEAR(result.bic, at_end[1], 1e-5);
  EXPECT_TRUE(std::ranges::is_sorted(result.trace));
  EXPECT_TRUE(
      close(layer->loc.value().flatten(), doubles(GetParam() ? sklearn::kFullMeans : sklearn::kDiagMeans), 1e-6));
  EXPECT_NEAR(layer->distribution().log_prob(x).mean().item<double>(), result.log_likelihood, 1e-10);
}

TEST_P(Em, AnIterationMatchesItsPlainFormOnEveryInstructionSet) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    for (const auto& [rows, columns] : {std::pair(1, 2), {33, 1}, {257, 2}, {700, 5}, {3001, 11}}) {
      seed(columns);
      const Tensor x = at::randn({columns, 2 * rows}, dtype).t().slice(0, 0, {}, 2);
      const Tensor weights = at::rand({rows}, at::kDouble);
      auto layer = layer_of(3);
      fit_em(layer, at::randn({100, columns}, at::kDouble), EmOptions().iterations(2).restarts(1));
      const dist::MixtureSameFamily start = fitted(layer);
      const Tensor wide = x.to(at::kDouble);
      const Tensor scores = start.components().log_prob(wide.unsqueeze(1)) + start.weights().log_probs();
      ASSERT_TRUE(close(responsibilities(layer, x), scores.softmax(1)));
      if (rows == 1) continue;

      const Tensor shares = scores.softmax(1) * weights.unsqueeze(1);
      const Tensor means = shares.t().mm(wide) / shares.sum(0).unsqueeze(1);
      const Tensor gaps = wide.unsqueeze(1) - means;
      const Tensor covariance = at::einsum("nk,nki,nkj->kij", {shares / shares.sum(0), gaps, gaps});
      const EmResult result =
          fit_em(layer, x, EmOptions().start(start).weights(weights).iterations(1).regularization(1e-14));
      EXPECT_NEAR(result.trace[0], (scores.logsumexp(1).dot(weights) / weights.sum()).item<double>(), 1e-10);
      EXPECT_TRUE(close(result.counts, shares.sum(0)));
      EXPECT_TRUE(close(layer->loc.value(), means));
      EXPECT_TRUE(close(fitted(layer).components().covariance(),
                        GetParam() ? covariance : covariance.diagonal(0, 1, 2).diag_embed()));
    }
  });
}

TEST_P(Em, AWeightCountsAsCopiesOfItsRow) {
  const Tensor x = reference_rows();
  const Tensor copies = at::arange(301).remainder(4);
  auto weighted = layer_of(3);
  auto repeated = layer_of(3);
  const Tensor with_outliers = at::where(copies.unsqueeze(1) == 0, x + 1e3, x);
  const EmResult a = fit_em(weighted, with_outliers, EmOptions().start(reference_start(x)).weights(copies));
  const EmResult b = fit_em(repeated, x.repeat_interleave(copies, 0), EmOptions().start(reference_start(x)));
  EXPECT_NEAR(a.bic, b.bic, 1e-7);
  EXPECT_TRUE(close(weighted->loc.value(), repeated->loc.value()));
  // Nor do weightless rows draw a start towards them.
  EXPECT_GT(fit_em(weighted, with_outliers, seeded_em().weights(copies)).log_likelihood, b.log_likelihood - 1e-3);
}

TEST_P(Em, GivesTheSameFitInAnyUnits) {
  const Tensor x = at::cat({reference_rows(), at::full({40, 3}, 9.0, at::kDouble)});
  const Tensor unit = doubles({1e-12, 1.0, 1e9});
  const Tensor origin = doubles({1e-10, 1e6, -3e9});
  auto layer = layer_of(4);
  auto other = layer_of(4);
  const EmResult a = fit_em(layer, x, seeded_em());
  const EmResult b = fit_em(other, x * unit + origin, seeded_em());
  EXPECT_NEAR(a.log_likelihood, b.log_likelihood + unit.log().sum().item<double>(), 1e-6);
  const auto in_order = [](const Tensor& means) { return std::get<0>(means.sort(0)); };
  EXPECT_TRUE(close(in_order((other->loc.value() - origin) / unit), in_order(layer->loc.value()), 1e-6));
}

TEST_P(Em, RepeatedPointsLeaveAFiniteFitThatSaysSo) {
  const Tensor spike = at::cat({reference_rows(), at::full({100, 3}, 20.0, at::kDouble)});
  const Tensor two_points = at::eye(2, at::kDouble).repeat({50, 1});
  for (const Tensor& rows : {spike, spike.to(at::kFloat), two_points}) {
    auto layer = layer_of(4);
    const EmResult result = fit_em(layer, rows, seeded_em());
    EXPECT_NEAR(layer->distribution().log_prob(rows).mean().item<double>(), result.log_likelihood, 1e-3);
    EXPECT_TRUE((fitted(layer).components().stddev() > 0.99e-4 * rows.std(0, false)).all().item<bool>());
    EXPECT_FALSE(result.collapsed.empty());
    EXPECT_THAT(result.warnings, testing::Contains(testing::HasSubstr("repeated")));
  }
  // What is flat in the data themselves is no collapse.
  auto layer = layer_of(3);
  const Tensor x = reference_rows();
  EXPECT_TRUE(fit_em(layer, at::cat({x, at::full({301, 1}, 0.1), x.sum(1, true)}, 1), seeded_em()).is_reliable());
  EXPECT_TRUE(std::isfinite(fit_em(layer, at::ones({1, 2}), seeded_em()).log_likelihood));
}

TEST_P(Em, PrefersARunWithoutCollapseToAHigherLikelihood) {
  const Tensor point = reference_rows()[0];
  const Tensor x = at::cat({reference_rows(), point.expand({12, 3})});
  const Tensor means = at::stack({point, x[1], x[2]});
  const Distribution on_the_point =
      dist::MixtureSameFamily(dist::Categorical(at::zeros({3}, at::kDouble)),
                              dist::Independent(dist::Normal(means, doubles({0.01, 3, 3}).unsqueeze(1)), 1));
  auto layer = layer_of(3);
  const EmResult result = fit_em(layer, x, seeded_em().start(on_the_point).restarts(3));
  EXPECT_TRUE(result.is_reliable()) << result;
  EXPECT_GT(result.objectives[0], result.trace.back());
}

TEST_P(Em, RestartsKeepTheBestRun) {
  seed(1);
  const Tensor grid = at::cartesian_prod({at::arange(4.0), at::arange(3.0)}).to(at::kDouble);
  const Tensor x = grid.repeat({40, 1}) + 0.1 * at::randn({480, 2}, at::kDouble);
  auto layer = layer_of(12);
  const EmResult result = fit_em(layer, x, seeded_em().restarts(12).tolerance(1e-4));
  ASSERT_EQ(result.objectives.size(), 12U);
  EXPECT_LT(std::ranges::min(result.objectives), result.trace.back() - 0.05);
  EXPECT_EQ(std::ranges::max(result.objectives), result.trace.back());
  EXPECT_LT(at::cdist(grid, layer->loc.value()).amin(1).max().item<double>(), 0.06);
}

TEST_P(Em, DependsOnNeitherTheThreadsNorTheGlobalGenerator) {
  seed(2);
  const Tensor x = at::randn({20001, 3}) + 4 * at::randint(3, {20001, 1});
  const int before = at::get_num_threads();
  std::vector<Tensor> means;
  for (const int threads : {1, 2}) {
    auto layer = layer_of(3);
    at::set_num_threads(threads);
    seed(threads);
    const Tensor next = at::rand({1});
    seed(threads);
    fit_em(layer, x, seeded_em().restarts(2).iterations(5));
    EXPECT_TRUE(at::rand({1}).equal(next));
    means.push_back(layer->loc.value());
  }
  at::set_num_threads(before);
  EXPECT_EQ(means[0].scalar_type(), at::kFloat);
  EXPECT_TRUE(means[0].equal(means[1]));
}

TEST_P(Em, LeavesAModelThatPredictsSavesExportsAndTrains) {
  const Tensor x = reference_rows();
  const auto model = Sequential(layer_of(3));
  const EmResult result = fit_em(model, x, seeded_em());
  EXPECT_EQ(model->row_count(), 301);
  const Tensor expected = predict(model, x).log_prob(x);
  EXPECT_NEAR(expected.mean().item<double>(), result.log_likelihood, 1e-10);

  const auto path = std::filesystem::path(testing::TempDir()) / fmt::format("credence_em_{}", getpid());
  save(model, path);
  const Sequential again = load(path);
  EXPECT_TRUE(close(predict(again, x).log_prob(x), expected));
  export_torchscript(model, x, path);  // which compares the file with the model
  std::filesystem::remove(path);
  EXPECT_NEAR(fit(model, x, FitOptions().epochs(2).learning_rate(1e-6)).loss.back(), -result.log_likelihood, 1e-4);
}

TEST(EmInput, TakesAVectorOfIntegersAndAScalarStart) {
  const Tensor x = at::tensor({1, 2, 3, 101, 102, 103});
  const Distribution start =
      dist::MixtureSameFamily(dist::Categorical(at::zeros({2})), dist::Normal(at::tensor({0.0F, 90.0F}), 5.0));
  for (const bool is_full : {false, true}) {
    auto layer = mixture_layer(2, is_full);
    fit_em(layer, x, EmOptions().start(start));
    EXPECT_TRUE(close(layer->loc.value().flatten(), doubles({2, 102}), 1e-6));
    EXPECT_TRUE(close(fitted(layer).components().variance().flatten(), doubles({2.0 / 3, 2.0 / 3}), 1e-4));
  }
}

TEST(EmInput, IsRefusedByName) {
  const Tensor x = reference_rows();
  auto layer = mixture_layer(2, true);
  const auto refuses = [&](const Tensor& rows, const EmOptions& options, std::initializer_list<std::string> parts) {
    return throws([&] { fit_em(layer, rows, options); }, parts);
  };
  const Tensor holed = x.clone();
  holed[3][1] = std::nan("");
  EXPECT_TRUE(refuses(holed, {}, {"fit_em", "x[3, 1]", "nan"}));
  EXPECT_TRUE(refuses(x * 1e200, {}, {"overflow"}));
  EXPECT_TRUE(refuses(x.unsqueeze(0), {}, {"[1, 301, 3]"}));
  EXPECT_TRUE(refuses(x.slice(0, 0, 0), {}, {"at least one row"}));
  EXPECT_TRUE(refuses(x, EmOptions().weights(at::ones({5})), {"weights", "[301]"}));
  EXPECT_TRUE(refuses(x, EmOptions().weights(-at::ones({301})), {"weights", "not negative"}));
  EXPECT_TRUE(refuses(x, EmOptions().weights(at::zeros({301})), {"all zero"}));
  EXPECT_TRUE(refuses(x, EmOptions().restarts(0), {"restarts is 0"}));
  EXPECT_TRUE(refuses(x, EmOptions().iterations(0), {"iterations is 0"}));
  EXPECT_TRUE(refuses(x, EmOptions().tolerance(-1), {"tolerance is -1"}));
  EXPECT_TRUE(refuses(x, EmOptions().regularization(0), {"regularization"}));
  EXPECT_TRUE(refuses(x, EmOptions().start(reference_start(x)), {"start has 3 components"}));
  EXPECT_TRUE(refuses(x, EmOptions().start(dist::Normal(0.0, 1.0)), {"start", "MixtureSameFamily"}));
  EXPECT_TRUE(throws([&] { responsibilities(layer, x); }, {"no values yet"}));
  EXPECT_TRUE(throws([&] { fit_em(Sequential(layer, layers::Destandardize()), x); }, {"nothing else"}));
  fit_em(layer, x, seeded_em());
  EXPECT_TRUE(throws([&] { responsibilities(layer, x.slice(1, 1)); }, {"[rows, 3]"}));
  layer->loc.trainable(false);
  EXPECT_TRUE(refuses(x, {}, {"loc is frozen"}));
}

TEST(GaussianMixture, TrainsOnAColumnInSmallUnits) {
  const Tensor unit = doubles({1e-5, 1, 1});
  for (const bool is_full : {false, true}) {
    seed(0);
    const auto model = Sequential(mixture_layer(3, is_full));
    const double loss = fit(model, reference_rows() * unit, FitOptions().batch_size(301).epochs(600)).loss.back();
    EXPECT_NEAR(loss, -fit_em(mixture_layer(3, is_full), reference_rows() * unit, seeded_em()).log_likelihood, 0.02);
  }
}

TEST(GaussianMixture, AFarGroupDoesNotWidenItsStartOrItsFloor) {
  seed(0);
  const Tensor x = at::randn({400, 1}, at::kDouble) + doubles({0, 1e6}).repeat({200}).unsqueeze(1);
  auto layer = mixture_layer(2, false);
  build(layer, x);
  EXPECT_TRUE(close(fitted(layer).components().stddev(), at::ones({2, 1}, at::kDouble), 0.15));
}

}  // namespace
}  // namespace credence::test
