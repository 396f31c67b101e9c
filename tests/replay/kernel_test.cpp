#include <ATen/Parallel.h>
#include <credence/math/linear_algebra.h>
#include <credence/replay/primitives.h>

#include <limits>

#include "support/replay.h"

namespace credence::test {
namespace {

/// Every order of magnitude of both signs, the range in which exp() is finite, and the special values.
Tensor whole_line(at::ScalarType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const double most = dtype == at::kFloat ? 38 : 308;
  const Tensor sizes = at::logspace(-most - 5, most, 2001, 10, at::kDouble);
  const Tensor special =
      at::tensor({0.0, 1.0, -1.0, kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN()}, at::kDouble);
  return at::cat({sizes, -sizes, at::linspace(-2.5 * most, 2.5 * most, 4001, at::kDouble),
                  at::linspace(-3, 3, 601, at::kDouble), special})
      .to(dtype);
}

TEST(Kernels, ElementaryFunctionsAreRightToAFewUlpsOnTheWholeLine) {
  using Function = Tensor (*)(const Tensor&);
  const std::vector<std::pair<const char*, Function>> functions = {
      {"exp", at::exp},         {"expm1", at::expm1}, {"log", at::log},
      {"log1p", at::log1p},     {"tanh", at::tanh},   {"erf", at::erf},
      {"sqrt", at::sqrt},       {"sign", at::sign},   {"floor", at::floor},
      {"sigmoid", at::sigmoid}, {"relu", at::relu},   {"softplus", [](const Tensor& x) { return at::softplus(x); }}};
  for_each_target_and_dtype([&](at::ScalarType dtype) {
    const Tensor x = whole_line(dtype);
    const bool is_single = dtype == at::kFloat;
    for (const auto& [name, function] : functions) {
      replay::Step step([&, function = function] { return std::vector{function(x)}; });
      const Tensor actual = step.run().front();
      ASSERT_EQ(step.report().replayed, 1) << name;
      ASSERT_TRUE(step.report().library_calls.empty()) << name;
      const Tensor expected = function(x.to(at::kDouble)).to(dtype);
      const Tensor ok = at::isclose(actual, expected, is_single ? 6e-7 : 1.2e-15, is_single ? 1e-38 : 1e-308, true);
      EXPECT_TRUE(ok.all().item<bool>()) << name << " is wrong at " << x.index({ok.logical_not()}).slice(0, 0, 3);
    }
  });
}

TEST(Kernels, NormalTailsKeepTheirDigits) {
  for_each_target_and_dtype([&](at::ScalarType dtype) {
    const Tensor x = whole_line(dtype).clamp(-1e18, 1e18);
    const bool is_single = dtype == at::kFloat;
    // Rounding x^2 costs exp(-x^2) that many units in the last place.
    const Tensor ulps = 8 + x.to(at::kDouble).square().clamp_max(2000).nan_to_num();
    for (const auto function : {at::erfc, at::special_erfcx, at::special_log_ndtr}) {
      replay::Step step([&] { return std::vector{function(x)}; });
      const Tensor actual = step.run().front().to(at::kDouble);
      ASSERT_EQ(step.report().replayed, 1);
      ASSERT_TRUE(step.report().library_calls.empty());
      const Tensor expected = function(x.to(at::kDouble)).to(dtype).to(at::kDouble);
      const Tensor allowed = ulps * (is_single ? 1.2e-7 : 2.3e-16) * expected.abs() + (is_single ? 1e-37 : 1e-306);
      const Tensor ok = ((actual - expected).abs() <= allowed).logical_or(at::isclose(actual, expected, 0, 0, true));
      EXPECT_TRUE(ok.all().item<bool>()) << "wrong at " << x.index({ok.logical_not()}).slice(0, 0, 3);
    }
  });
}

TEST(Kernels, NormalQuantilesAndBesselFunctionsKeepTheirDigits) {
  for_each_target_and_dtype([&](at::ScalarType dtype) {
    const Tensor ends_among_usual = at::linspace(0, 1, 3, dtype).repeat(16);
    const Tensor x = at::cat({whole_line(dtype), at::linspace(0, 40, 801, dtype),
                              1 - at::logspace(-17, 0, 300, 10, dtype), ends_among_usual});
    const bool is_single = dtype == at::kFloat;
    for (const auto function : {at::special_ndtri, at::special_i0e, at::special_i1e}) {
      replay::Step step([&] { return std::vector{function(x)}; });
      const Tensor actual = step.run().front();
      ASSERT_EQ(step.report().replayed, 1);
      ASSERT_TRUE(step.report().library_calls.empty());
      const Tensor expected = function(x.to(at::kDouble)).to(dtype);
      const Tensor ok = at::isclose(actual, expected, is_single ? 8e-7 : 3e-15, is_single ? 1e-38 : 1e-308, true);
      EXPECT_TRUE(ok.all().item<bool>()) << "wrong at " << x.index({ok.logical_not()}).slice(0, 0, 3);
    }
  });
}

TEST(Kernels, SpecialFunctionsAreRightOnTheWholeLine) {
  using Function = Tensor (*)(const Tensor&);
  // Near their zeros the gamma functions are right in absolute terms only, as is tan near its poles in its inverse.
  const std::vector<std::pair<const char*, Function>> functions = {
      {"sin", at::sin},
      {"cos", at::cos},
      {"atan", at::atan},
      {"lgamma", at::lgamma},
      {"digamma", at::digamma},
      {"ceil", at::ceil},
      {"sinh", [](const Tensor& x) { return x.sinh().clamp(-1e38, 1e38); }},  // ATen's overflow a little early
      {"cosh", [](const Tensor& x) { return x.cosh().clamp_max(1e38); }},
      {"asinh", at::asinh},
      {"tan", [](const Tensor& x) { return x.tan().reciprocal().clamp(-1, 1); }},
      {"xlogy", [](const Tensor& x) { return at::xlogy(x.roll(1), x); }},
      {"xlog1py", [](const Tensor& x) { return at::special_xlog1py(x.roll(2), x); }},
      {"logaddexp", [](const Tensor& x) { return at::logaddexp(x, x.roll(1)) + at::logaddexp(x, x).clamp(-1, 1); }},
      {"pow", [](const Tensor& x) { return x.nan_to_num(1).abs().clamp(0.01, 50).pow(x.nan_to_num().clamp(-2, 2)); }}};
  for_each_target_and_dtype([&](at::ScalarType dtype) {
    const Tensor x = whole_line(dtype);
    for (const auto& [name, function] : functions) {
      replay::Step step([&, function = function] { return std::vector{function(x)}; });
      const Tensor actual = step.run().front();
      EXPECT_EQ(step.report().replayed, 1) << name;
      EXPECT_THAT(step.report().library_calls, testing::Each(testing::AnyOf("aten::roll", "aten::nan_to_num"))) << name;
      const Tensor expected = function(x.to(at::kDouble)).to(dtype);
      const double tolerance = dtype == at::kFloat ? 2e-6 : 1e-14;
      const Tensor ok = at::isclose(actual, expected, tolerance, tolerance, true);
      EXPECT_TRUE(ok.all().item<bool>()) << name << " is wrong at " << x.index({ok.logical_not()}).slice(0, 0, 3);
    }
  });
}

TEST(Kernels, ExpKeepsTheDigitsOfSubnormalResults) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    const bool is_single = dtype == at::kFloat;
    const Tensor x = is_single ? at::linspace(-106, -86, 2001, dtype) : at::linspace(-748, -707, 2001, dtype);
    replay::Step step([&] { return std::vector{x.exp()}; });
    const Tensor actual = step.run().front().to(at::kDouble);
    ASSERT_EQ(step.report().replayed, 1);
    const double least =
        is_single ? std::numeric_limits<float>::denorm_min() : std::numeric_limits<double>::denorm_min();
    EXPECT_TRUE(at::allclose(actual, x.to(at::kDouble).exp(), is_single ? 3e-7 : 6e-16, least));
  });
}

TEST(Kernels, ExpDoesNotDependOnTheOtherElements) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    const double most = dtype == at::kFloat ? 84.9 : 705.9;
    const Tensor x = at::linspace(-most, most, 4096, dtype);
    replay::Step step([&] { return std::vector{x.exp()}; });
    const Tensor moderate = step.run().front().clone();
    for (const double extreme : {-1000.0, 1000.0, std::numeric_limits<double>::quiet_NaN()}) {
      x[70] = extreme;
      const Tensor actual = step.run().front();
      EXPECT_TRUE(actual.slice(0, 71).equal(moderate.slice(0, 71)));
      EXPECT_TRUE(at::allclose(actual[70], x[70].exp(), 0, 0, true));
    }
    EXPECT_EQ(step.report().replayed, 4);
  });
}

TEST(Kernels, SumsOverRowsOfEveryLength) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    const Tensor x = at::randn({600, 150}, dtype);  // more rows than one stretch
    const auto body = [&] {
      std::vector<Tensor> sums;
      for (int64_t n = 1; n <= 150; n += n < 40 ? 1 : 5) sums.push_back(x.narrow(1, 0, n).sum(0));
      return sums;
    };
    expect_replays(body, [&] { x.normal_(); }, tolerance_for(dtype));
  });
}

TEST(Kernels, FusedSumsAlongEveryDimension) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    for (const auto& [rows, cols] : {std::pair(3, 5), {9, 32}, {70, 37}, {2, 600}, {600, 3}}) {
      const Tensor a = at::randn({2, rows, cols}, dtype);
      const Tensor b = at::randn({2, rows, cols}, dtype);
      const Tensor row = at::randn({2, 1, cols}, dtype);
      const Tensor column = at::randn({2, rows, 1}, dtype);
      for (const int64_t dim : {0, 1, 2}) {
        const auto body = [&] {
          return std::vector{(a - b).square().sum(dim),
                             ((column - row) * b).square().sum(dim),
                             ((a - row) * column).square().sum(dim),
                             ((b - column) * a).square().sum(dim),
                             (a * b * a.tanh()).sum(dim),
                             (row * b * column.tanh()).sum(dim),
                             a.amax(dim),
                             b.amin(dim)};
        };
        expect_replays(body, [&] { a.normal_(), row.normal_(); }, tolerance_for(dtype));
      }
    }
  });
}

TEST(Layouts, AChainFollowsTheProductThatReadsIt) {
  const Tensor x = at::randn({93, 1});
  const Tensor z = at::randn({32});
  const Tensor lower = at::randn({32, 32}).tril() + 8 * at::eye(32);
  replay::Step step([&] {
    const Tensor similarity = (-(x - z).square()).exp() * 2;  // alone, it would run along z
    return std::vector{at::linalg_solve_triangular(lower, similarity.t(), false).square().sum(0)};
  });
  step.run();
  ASSERT_EQ(step.report().replayed, 1);
  EXPECT_THAT(step.listing(), testing::Not(testing::HasSubstr("copy")));
}

TEST(Kernels, MatrixProductsOfEveryShapeAndLayout) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    const std::vector<std::array<int64_t, 3>> shapes = {{1, 1, 1},    {7, 1, 5},      {1, 9, 70},
                                                        {8, 3, 17},   {13, 300, 2},   {50, 37, 65},
                                                        {6, 129, 64}, {97, 260, 131}, {300, 20, 300}};
    for (const auto& [m, k, n] : shapes) {
      const Tensor a = at::randn({m, k}, dtype);
      const Tensor b = at::randn({k, n}, dtype);
      const Tensor a_t = at::randn({k, m}, dtype).t();
      const Tensor b_t = at::randn({n, k}, dtype).t();
      expect_replays([&] { return std::vector{a.mm(b), a_t.mm(b), a.mm(b_t), a_t.mm(b_t)}; },
                     [&] { a.normal_(), b_t.normal_(); }, tolerance_for(dtype));
    }
  });
}

TEST(Kernels, TriangularProductsSolvesAndFactors) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    for (const int64_t n : {1, 2, 7, 20, 67, 150}) {
      const Tensor a = at::randn({2, n, n}, dtype) / std::sqrt(n);
      const Tensor b = at::randn({n, 45}, dtype);
      const auto body = [&] {
        const Tensor lower = std::get<0>(at::linalg_cholesky_ex(a.matmul(a.mT()) + at::eye(n, dtype)));
        return std::vector{lower,
                           at::linalg_solve_triangular(lower, b, false),
                           at::linalg_solve_triangular(lower.mT(), b, true),
                           at::linalg_solve_triangular(lower, b.narrow(1, 0, 1), false),
                           a.tril().matmul(b),
                           a.tril().mT().matmul(b),
                           b.t().matmul(a.triu()),
                           b.t().matmul(lower),
                           (b.mm(b.t() * 2) + a[0]).tril(),
                           b.mm(b.t() + 1).triu()};
      };
      expect_replays(body, [&] { a.normal_(0, 1 / std::sqrt(n)), b.normal_(); }, 4 * tolerance_for(dtype));
    }
  });
}

TEST(Kernels, CholeskyGivesLapacksErrorCode) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    const Tensor diagonal = at::ones({3, 40}, dtype);
    diagonal[1][17] = -1;
    diagonal[2][0] = 0;
    replay::Step step([&] { return std::vector{std::get<1>(at::linalg_cholesky_ex(at::diag_embed(diagonal)))}; });
    EXPECT_TRUE(close(step.run().front(), at::tensor({0, 18, 1})));
    EXPECT_EQ(step.report().replayed, 1);
  });
}

TEST(Kernels, ALongFloatSumKeepsItsDigits) {
  const Tensor x = at::rand({300'000, 64}) + 100;
  replay::Step step([&] { return std::vector{x.sum(), x.sum(0)}; });
  const std::vector<Tensor>& sums = step.run();
  EXPECT_EQ(step.report().replayed, 1);
  EXPECT_TRUE(close(sums[0], x.to(at::kDouble).sum(), 1e-5));
  EXPECT_TRUE(close(sums[1], x.to(at::kDouble).sum(0), 1e-5));
}

TEST(Tiles, KeepWorkingMemoryFarBelowTheIntermediates) {
  const Tensor x = at::randn({20'000, 1, 3});
  const Tensor centres = at::randn({50, 3});
  replay::Step step([&] { return std::vector{(-(x - centres).square().sum(-1)).logsumexp(-1).mean()}; });
  EXPECT_TRUE(close(step.run().front(), (-(x - centres).square().sum(-1)).logsumexp(-1).mean(), 1e-5));
  EXPECT_LT(step.report().bytes, 1'000'000);  // the differences alone are 12 MB
}

TEST(Noise, IsStandardNormalAndTheSameOnEveryInstructionSet) {
  constexpr int64_t kCount = 200'001;
  std::map<at::ScalarType, Tensor> first;
  for_each_target_and_dtype([&](at::ScalarType dtype) {
    const Tensor noise = replay::normal_like(at::empty({kCount}, dtype), make_generator(5)).to(at::kDouble);
    EXPECT_TRUE(close(noise, first.try_emplace(dtype, noise).first->second, dtype == at::kFloat ? 2e-5 : 1e-12));
    // Kolmogorov and Smirnov's test at the 0.1% level.
    const Tensor cdf = at::special_ndtr(std::get<0>(noise.sort()));
    EXPECT_LT((cdf - at::linspace(0, 1, kCount, at::kDouble)).abs().max().item<double>(), 1.95 / std::sqrt(kCount));
    // Neighbours, and the two halves of each Box-Muller pair, are unrelated, in size too.
    for (const int64_t lag : {int64_t{1}, (kCount + 1) / 2}) {
      for (const Tensor& values : {noise, (noise.square() - 1) / std::sqrt(2)}) {
        const Tensor products = values.slice(0, lag) * values.slice(0, 0, -lag);
        EXPECT_LT(products.mean().abs().item<double>(), 4 / std::sqrt(products.numel()));
      }
    }
  });
}

TEST(Noise, WithItsOwnGeneratorLeavesTheGlobalOneAlone) {
  const Tensor before = at::detail::getDefaultCPUGenerator().get_state();
  const at::Generator generator = make_generator(1);
  const Tensor like = at::empty({5});
  replay::Step step([&] { return std::vector{normal_noise(like, generator), uniform_noise(like, generator)}; });
  const Tensor first = step.run().front().clone();
  EXPECT_FALSE(step.run().front().equal(first));
  EXPECT_TRUE(at::detail::getDefaultCPUGenerator().get_state().equal(before));
}

}  // namespace
}  // namespace credence::test
