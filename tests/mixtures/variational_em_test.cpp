#include <credence/distributions/multivariate_student_t.h>

#include "mixtures/reference.h"
#include "mixtures/support.h"

namespace credence::test {
namespace {

GaussianMixturePrior reference_prior() {
  return GaussianMixturePrior()
      .concentration(0.5)
      .mean_precision(0.7)
      .loc(doubles({0.1, 0.2, 0.3}))
      .df(4.5)
      .scale(at::eye(3, at::kDouble) + 0.5);
}

/// The evidence of rows of one normal, as the product of each one's predictive density, a Student t.
double sequential_evidence(const Tensor& rows, Tensor loc, Tensor scale) {
  double precision = *reference_prior().mean_precision();
  double df = *reference_prior().df();
  double total = 0;
  for (const Tensor& row : rows.unbind()) {
    const double freedom = df - static_cast<double>(row.size(0)) + 1;
    const Tensor root = at::linalg_cholesky(scale * (precision + 1) / (precision * freedom));
    total += dist::MultivariateStudentT(freedom, loc, root).log_prob(row).item<double>();
    scale = scale + at::outer(row - loc, row - loc) * precision / (precision + 1);
    loc = loc + (row - loc) / (precision + 1);
    ++precision;
    ++df;
  }
  return total;
}

double exact_evidence(const Tensor& rows, bool is_full) {
  const GaussianMixturePrior prior = reference_prior();
  if (is_full) return sequential_evidence(rows, prior.loc(), prior.scale());
  double total = 0;
  for (int64_t i = 0; i < 3; ++i)
    total += sequential_evidence(rows.narrow(1, i, 1), prior.loc().narrow(0, i, 1), prior.scale()[i][i].view({1, 1}));
  return total;
}

TEST(VariationalEm, ReachesScikitLearnsPosterior) {
  auto layer = mixture_layer(3, true);
  const auto result = fit_variational_em(layer, reference_rows(), seeded_em().tolerance(1e-14), reference_prior());
  const Tensor order = result.posterior.loc.select(1, 0).argsort();
  const auto in_order = [&](const Tensor& values) { return values.index_select(0, order).flatten(); };
  EXPECT_TRUE(close(in_order(fitted(layer).weights().probs()), doubles(sklearn::kVariationalWeights), 1e-5));
  EXPECT_TRUE(close(in_order(layer->loc.value()), doubles(sklearn::kVariationalMeans), 1e-5));
  const Tensor covariances = doubles(sklearn::kVariationalCovariances);
  EXPECT_TRUE(close(in_order(fitted(layer).components().covariance()), covariances, 1e-5));
  EXPECT_TRUE(close(in_order(result.posterior.scale / result.posterior.df.view({3, 1, 1})), covariances, 1e-5));
}

TEST(VariationalEm, TheBoundIsTheEvidenceWhereNoRowIsInDoubt) {
  const Tensor near = reference_rows().slice(0, 0, 30);
  const Tensor far = reference_rows().slice(0, 30, 50) + 500;
  for (const bool is_full : {false, true}) {
    EXPECT_NEAR(fit_variational_em(mixture_layer(1, is_full), near, {}, reference_prior()).elbo,
                exact_evidence(near, is_full), 1e-8);
    // Of one labelling, whose probability is Dirichlet-multinomial.
    const double labels = std::lgamma(30.5) + std::lgamma(20.5) - std::lgamma(51.0) - 2 * std::lgamma(0.5);
    EXPECT_NEAR(
        fit_variational_em(mixture_layer(2, is_full), at::cat({near, far}), seeded_em(), reference_prior()).elbo,
        labels + exact_evidence(near, is_full) + exact_evidence(far, is_full), 1e-3);
  }
}

TEST(VariationalEm, TheBoundRisesAndSpareComponentsEmpty) {
  seed(0);
  const Tensor x = at::randn({600, 2}, at::kDouble) + doubles({0, 0, 6, 0, 0, 6}).view({3, 2}).repeat({200, 1});
  for (const bool is_full : {false, true}) {
    const auto plain = fit_variational_em(mixture_layer(8, is_full), x, seeded_em().restarts(1).prune(false));
    EXPECT_GT(doubles(plain.trace).diff().min().item<double>(), -1e-12);
    const auto result = fit_variational_em(mixture_layer(8, is_full), x, seeded_em().restarts(1));
    EXPECT_TRUE(result.is_reliable()) << result;
    EXPECT_GT(result.elbo, plain.elbo + 1);
    EXPECT_EQ((result.counts > 1).sum().item<int64_t>(), 3);
  }
}

TEST(VariationalEm, AFarGroupNeitherMergesNorWidensTheOthers) {
  seed(1);
  const Tensor noise = at::randn({3, 100, 2}, at::kDouble);
  // The far group's place and width, and the width of the second of two near ones.
  const std::vector<std::array<double, 4>> cases{{100, 100, 1, 1}, {1e3, 0, 1, 1},     {0, 1e3, 1, 1},
                                                 {1e6, 1e6, 1, 1}, {1e4, 1e4, 300, 1}, {30, 0, 1, 0.003}};
  for (const auto& [first, second, far_width, near_width] : cases) {
    const Tensor groups = noise * doubles({1, near_width, far_width}).view({3, 1, 1}) +
                          doubles({0, 0, 7, 0, first + 20, second}).view({3, 1, 2});
    for (const bool is_full : {false, true}) {
      for (const int64_t components : {3, 5}) {
        SCOPED_TRACE(fmt::format("at {}, {}; full {}; {} components", first, second, is_full, components));
        auto layer = mixture_layer(components, is_full);
        const auto result = fit_variational_em(layer, groups.flatten(0, 1), seeded_em());
        EXPECT_TRUE(result.is_reliable()) << result;
        EXPECT_EQ((result.counts > 1).sum().item<int64_t>(), 3);
        const Tensor found = responsibilities(layer, groups.mean(1)).argmax(1);
        const Tensor ratios = fitted(layer).components().stddev().index({found}) / groups.std(1);
        EXPECT_TRUE(close(ratios, at::ones_like(ratios), 0.03));
      }
    }
  }
}

TEST(VariationalEm, FarGroupsMayHaveAColumnThatRepeatsOthers) {
  const Tensor groups = at::cat({reference_rows().slice(0, 0, 90, 3), reference_rows().slice(0, 1, 90, 3) + 1e5});
  const auto result =
      fit_variational_em(mixture_layer(2, true), at::cat({groups, groups.sum(1, true)}, 1), seeded_em());
  EXPECT_TRUE(close(result.counts, doubles({30, 30})));
  EXPECT_TRUE(result.is_reliable()) << result;
  EXPECT_LT(result.prior.scale().max().item<double>(), 20);
}

TEST(VariationalEm, AConstantColumnMergesNothing) {
  const Tensor x = at::cat({reference_rows(), at::full({301, 4}, 5.0, at::kDouble)}, 1);
  const Tensor expected = fit_variational_em(mixture_layer(3, false), reference_rows(), seeded_em()).counts;
  const Tensor counts = fit_variational_em(mixture_layer(3, false), x, seeded_em()).counts;
  EXPECT_TRUE(close(counts.msort(), expected.msort(), 0.05));
}

TEST(VariationalEm, ReportsItsPriorAndKeepsOneThatIsGiven) {
  const Tensor x = at::cat({reference_rows(), reference_rows() + 1e3});
  const auto chosen = fit_variational_em(mixture_layer(2, true), x, seeded_em());
  EXPECT_NEAR(fit_variational_em(mixture_layer(2, true), x, seeded_em(), chosen.prior).elbo, chosen.elbo, 1e-6);
  const auto result = fit_variational_em(mixture_layer(2, true), x, seeded_em(), reference_prior());
  EXPECT_EQ(result.prior.mean_precision(), reference_prior().mean_precision());
  EXPECT_TRUE(result.prior.scale().equal(reference_prior().scale()));
}

TEST(VariationalEm, KeepsItsWidthOnRepeatedPointsInAnyUnits) {
  const Tensor x = at::cat({reference_rows(), at::full({100, 3}, 20.0, at::kDouble)});
  const Tensor unit = doubles({1e-9, 1, 1e7});
  for (const bool is_full : {false, true}) {
    auto layer = mixture_layer(4, is_full);
    const auto result = fit_variational_em(layer, x, seeded_em());
    EXPECT_TRUE(result.is_reliable()) << result;
    EXPECT_GT(fitted(layer).components().stddev().min().item<double>(), 0.1);
    EXPECT_NEAR(fit_variational_em(layer, x * unit, seeded_em()).elbo + 401 * unit.log().sum().item<double>(),
                result.elbo, 1e-6);
  }
}

TEST(VariationalEm, KeepsItsWidthOnRepeatedValuesThatTouchTheOthers) {
  seed(0);
  for (const int64_t columns : {1, 2}) {
    for (const double floor : {0.0, 5.3}) {
      const Tensor x = at::randn({300, columns}, at::kDouble).clamp_min(0) + floor;
      for (const bool is_full : {false, true}) {
        SCOPED_TRACE(fmt::format("{} columns from {}; full {}", columns, floor, is_full));
        auto layer = mixture_layer(6, is_full);
        const auto result = fit_variational_em(layer, x, seeded_em());
        EXPECT_TRUE(result.is_reliable()) << result;
        EXPECT_GT(fitted(layer).components().stddev().min().item<double>(), 1e-3);
      }
    }
  }
}

TEST(VariationalEm, RefusesABadPrior) {
  const auto refuses = [](const GaussianMixturePrior& prior, std::initializer_list<std::string> parts) {
    return throws([&] { fit_variational_em(mixture_layer(2, true), reference_rows(), {}, prior); }, parts);
  };
  EXPECT_TRUE(refuses(GaussianMixturePrior().df(2.0), {"df is 2", "above 2"}));
  EXPECT_TRUE(refuses(GaussianMixturePrior().concentration(0.0), {"concentration"}));
  EXPECT_TRUE(refuses(GaussianMixturePrior().mean_precision(-1), {"mean_precision"}));
  EXPECT_TRUE(refuses(GaussianMixturePrior().loc(at::zeros({2})), {"loc", "[3]"}));
  EXPECT_TRUE(refuses(GaussianMixturePrior().scale(at::eye(2)), {"scale", "[3, 3]"}));
  EXPECT_TRUE(refuses(GaussianMixturePrior().scale(at::ones({3, 3})), {"positive definite"}));
}

}  // namespace
}  // namespace credence::test
