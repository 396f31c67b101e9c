#include "kernels/table.h"

namespace credence::test {
namespace {

class EveryKernel : public testing::TestWithParam<KernelRow> {
 public:
  void SetUp() override {
    kernel->build(a, 1);
    kernel->module().to(at::kDouble);
  }
  [[nodiscard]] Tensor noise(Shape leading) const {
    leading.push_back(kernel->noise_width(3));
    return at::randn(leading, make_generator(1), at::kDouble);
  }

  AnyKernel kernel = GetParam().as_in_gpflow();
  Tensor a = from_gpflow("a").view({-1, 3});
  Tensor b = from_gpflow("b").view({-1, 3});
};

TEST_P(EveryKernel, MatchesGPflow) {
  EXPECT_TRUE(close(at::cat({kernel->matrix(a, b).flatten(), kernel->diagonal(a).expand({4})}),
                    from_gpflow(GetParam().name), 1e-12));
}

TEST_P(EveryKernel, IsPositiveSemiDefiniteWithTheStatedDiagonal) {
  for (const AnyKernel& any : {kernel, GetParam().with_defaults()}) {
    for (const auto& [dtype, tolerance] : {std::pair(at::kDouble, 1e-13), std::pair(at::kFloat, 2e-6)}) {
      const Tensor x = kernel_points({60}).repeat({2, 1}).to(dtype);
      any->module().to(dtype);
      const Tensor k = any->matrix(x, x);
      EXPECT_EQ(k.scalar_type(), dtype);
      EXPECT_TRUE(close(k, k.t(), 10 * tolerance));
      EXPECT_TRUE(close(any->diagonal(x).expand({120}), k.diagonal(), tolerance));
      const Tensor spectrum = at::linalg_eigvalsh(k.to(at::kDouble));
      EXPECT_GT((spectrum.min() / spectrum.max()).item<double>(), -tolerance);
    }
  }
}

TEST_P(EveryKernel, ABatchEqualsALoop) {
  const Tensor left = kernel_points({2, 1, 4});
  const Tensor right = kernel_points({3, 5}, 1);
  const Tensor draws = noise({3, 6});
  const Tensor between = kernel->matrix(left, right);
  const Tensor features = kernel->features(left, draws);
  ASSERT_EQ(between.sizes(), Shape({2, 3, 4, 5}));
  ASSERT_EQ(features.sizes(), Shape({2, 3, 4, 6}));
  for (int64_t j = 0; j < 3; ++j) {
    const Tensor own = right[j];
    EXPECT_TRUE(close(kernel->matrix(right, right)[j], kernel->matrix(own, own)));
    EXPECT_TRUE(close(kernel->matrix(a, right)[j], kernel->matrix(a, own)));
    EXPECT_TRUE(close(kernel->diagonal(right).expand({3, 5})[j], kernel->diagonal(own).expand({5})));
    for (int64_t i = 0; i < 2; ++i) {
      EXPECT_TRUE(close(between[i][j], kernel->matrix(left[i][0], own)));
      EXPECT_TRUE(close(features[i][j], kernel->features(left[i][0], draws[j])));
    }
  }
}

TEST_P(EveryKernel, GradientsAreFiniteAtDistanceZero) {
  for (const at::ScalarType dtype : {at::kDouble, at::kFloat}) {
    kernel->module().to(dtype);
    const Tensor x = at::cat({a, a, at::zeros_like(a)}).to(dtype).requires_grad_();
    Tensors inputs = kernel->module().parameters();
    inputs.push_back(x);
    const Tensor total = kernel->matrix(x, x).sum() + kernel->matrix(x, x.clone()).sum() + kernel->diagonal(x).sum();
    for (const Tensor& gradient : gradients(total, inputs)) EXPECT_TRUE(gradient.isfinite().all().item<bool>());
  }
}

TEST_P(EveryKernel, GradientsInThePointsMatchFiniteDifferences) {
  const Tensor draws = noise({3});
  const auto total = [&](const Tensors& p) {
    const Tensor x = at::cat({p[0], a.narrow(1, 2, 1)}, 1);
    return kernel->matrix(x, x).sum() + kernel->matrix(x, b).sum() + kernel->features(x, draws).sum();
  };
  expect_gradients_match(total, {a.narrow(1, 0, 2).contiguous()});
}

TEST_P(EveryKernel, FeaturesAverageToTheMatrix) {
  constexpr int64_t kCount = 50'000;
  const at::NoGradGuard no_grad;
  const Tensor draws = noise({kCount});
  const Tensor features = kernel->features(a, draws);
  const auto expect_mean = [](const Tensor& terms, const Tensor& expected) {
    const Tensor error = terms.std(-1) / std::sqrt(kCount);
    EXPECT_LT(((terms.mean(-1) - expected).abs() - 4.5 * error).max().item<double>(), 1e-10);
  };
  expect_mean(features, at::zeros({}));
  expect_mean(features.unsqueeze(1) * features, kernel->matrix(a, a.clone()));
  kernel->module().to(at::kFloat);
  EXPECT_TRUE(kernel->features(a.to(at::kFloat), draws.to(at::kFloat)).isfinite().all().item<bool>());
}

TEST_P(EveryKernel, StartsTheSameInAnyUnits) {
  const Tensor x = kernel_points({200});
  const Tensor other = x * at::tensor({1e4, 1e-3, 1.0}, at::kDouble);
  const AnyKernel plain = GetParam().with_defaults();
  const AnyKernel scaled = GetParam().with_defaults();
  plain->build(x, 1);
  scaled->build(other, 1e6);
  EXPECT_TRUE(close(scaled->matrix(other, other) / 1e6, plain->matrix(x, x), 1e-8));
  // Where two regimes meet, each has a quarter of its variance.
  EXPECT_NEAR(plain->diagonal(x).mean().item<double>(), 1, GetParam().name == "ChangePoints" ? 0.3 : 1e-9);
}

TEST_P(EveryKernel, StartsFromConstantColumns) {
  const Tensor x = at::zeros({5, 3});
  const AnyKernel fresh = GetParam().with_defaults();
  fresh->start_from_targets(x, at::ones({5, 1}));
  EXPECT_TRUE(fresh->matrix(x, x).isfinite().all().item<bool>());
}

TEST_P(EveryKernel, ACloneIsEqualAndIndependent) {
  const auto copy = std::dynamic_pointer_cast<kernels::Kernel>(kernel->module().clone());
  const Tensor before = kernel->matrix(a, a);
  for (const Tensor& parameter : kernel->module().parameters()) parameter.detach().add_(0.1);
  EXPECT_TRUE(copy->matrix(a, a).equal(before));
  EXPECT_FALSE(kernel->matrix(a, a).equal(before));
}

TEST_P(EveryKernel, ReplaysInAGaussianProcess) {
  const Tensors parameters = kernel->module().parameters();
  const auto slopes = [&](const Tensor& x) {
    return gradients(dist::GaussianProcess(kernel, x, {}, 0.1).log_prob(x.select(-1, 0)).sum(), parameters);
  };
  auto compiled = compile(slopes);
  for (uint64_t seed = 0; seed < 3; ++seed) {
    const Tensor x = kernel_points({2, 7}, seed);
    const Tensors replayed = compiled(x);
    const Tensors eager = slopes(x);
    for (size_t i = 0; i < eager.size(); ++i) EXPECT_TRUE(close(replayed[i], eager[i], 1e-8));
  }
  EXPECT_EQ(compiled.report().replayed, 3) << compiled.report().eager_reason;
}

INSTANTIATE_TEST_SUITE_P(Kernels, EveryKernel, testing::ValuesIn(kernel_table()), testing::PrintToStringParamName());

}  // namespace
}  // namespace credence::test
