#include <credence/tables/read_table.h>

#include "state_space/models.h"
#include "state_space/reference.h"

namespace credence::test {
namespace {

Tensor reference_series(int64_t columns) {
  const Tensor t = at::arange(144, at::kDouble).unsqueeze(1);
  const Tensor i = at::arange(columns, at::kDouble);
  Tensor y = 5 + 0.01 * t + 0.2 * (std::numbers::pi * t / 6 + i).sin() + 0.05 * (t * t + i).sin();
  for (const int64_t step : {3, 40, 41, 100}) y[step][0].fill_(NAN);
  for (const int64_t step : {41, 72}) y[step][-1].fill_(NAN);
  return y;
}

void expect_like_statsmodels(const Ssm& model, const StatsmodelsReference& expected) {
  const Tensor y = reference_series(model.observation_size());
  const Tensor steps = at::tensor(kReferenceSteps);
  const auto expect = [](const state_space::Moments& found, const Tensor& at, const auto& mean,
                         const auto& covariance) {
    EXPECT_TRUE(close(found.mean.index_select(0, at).slice(1, 0, 2).flatten(), vec(mean), 1e-9));
    // Each element to eight digits, however small.
    const Tensor ratio = found.covariance.index_select(0, at).slice(1, 0, 2).slice(2, 0, 2).flatten() / vec(covariance);
    EXPECT_TRUE(close(ratio, at::ones_like(ratio), 5e-9));
  };
  const state_space::Filtered filtered = model.filter(y);
  EXPECT_NEAR(model.log_prob(y).item<double>(), expected.log_likelihood, 1e-8);
  EXPECT_TRUE(close(filtered.log_likelihood.index_select(0, steps), vec(expected.terms), 1e-9));
  expect(filtered.predictions, steps, expected.predicted_mean, expected.predicted_covariance);
  expect(filtered.states, steps, expected.filtered_mean, expected.filtered_covariance);
  expect(model.smooth(y), steps, expected.smoothed_mean, expected.smoothed_covariance);
  expect(model.smooth(y), at::zeros({1}, at::kLong), expected.first_smoothed_mean, expected.first_smoothed_covariance);
}

TEST(Statsmodels, DiffuseTrendAndSeasonsWithGaps) {
  expect_like_statsmodels(Ssm(structural(12, vec({7e-4, 1e-6, 6.4e-5, 1.3e-4})), {.diffuse = all_diffuse(13)}, 144),
                          kStructuralReference);
}

TEST(Statsmodels, CorrelatedObservationsWithPartialGaps) {
  expect_like_statsmodels(
      Ssm({matrix(2, {0.9, 0.2, -0.1, 0.7}), matrix(2, {0.02, 0.005, 0.005, 0.01}), matrix(2, {1, 0.5, 0.3, -1}),
           matrix(2, {0.04, -0.01, -0.01, 0.03}), vec({0.1, -0.05}), vec({4, 5})},
          {vec({1, -0.5}), matrix(2, {2, 0.4, 0.4, 1})}, 144),
      kBivariateReference);
}

Tensor nile() { return read_table("data/nile.csv").matrix({"flow"}).to(at::kDouble); }

TEST(Nile, HasThePublishedLikelihoods) {
  EXPECT_NEAR(local_level(1469.1, 15099, {.covariance = matrix(1, {1e7})}, 100).log_prob(nile()).item<double>(),
              -641.5856, 5e-5);
  const Ssm diffuse = local_level(1469.1, 15099, {.diffuse = all_diffuse(1)}, 100);
  EXPECT_NEAR(diffuse.log_prob(nile()).item<double>(), -632.5456, 5e-5);
  EXPECT_EQ(diffuse.pointwise_log_prob(nile())[0].item<double>(), 0);
}

TEST(Nile, HasThePublishedMaximum) {
  const Tensor y = nile();
  const Tensor one = matrix(1, {1});
  const auto slope = [&](const Tensor& at) {
    const Tensor x = at.clone().requires_grad_();
    return gradients(Ssm({one, one * x[0].exp(), one, one * x[1].exp()}, {.diffuse = all_diffuse(1)}, 100).log_prob(y),
                     {x})
        .front();
  };
  Tensor x = vec({1000, 10'000}).log();
  for (int newton = 0; newton < 10; ++newton) {
    const Tensor hessian =
        at::stack({slope(x + vec({1e-6, 0})) - slope(x), slope(x + vec({0, 1e-6})) - slope(x)}) / 1e-6;
    x = x - at::linalg_solve(hessian, slope(x));
  }
  EXPECT_TRUE(close(x.exp(), vec({1469.1, 15099}), 1e-4));
}

}  // namespace
}  // namespace credence::test
