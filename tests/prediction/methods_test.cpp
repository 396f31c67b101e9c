// The methods of mixtures and flows: on large inputs against small parts, which run eagerly, and the quantile search.
#include "distributions/in_batches.h"
#include "support/models.h"

namespace credence::test {
namespace {

using dist::Categorical;
using dist::MixtureSameFamily;

Tensor joined_parts(int64_t rows, int64_t axis, const std::function<Tensor(int64_t, int64_t)>& part) {
  constexpr int64_t kRows = 211;
  std::vector<Tensor> parts;
  for (int64_t start = 0; start < rows; start += kRows) parts.push_back(part(start, std::min(kRows, rows - start)));
  return at::cat(parts, axis);
}

TEST(Methods, ALargeMixtureGivesWhatItsPartsGive) {
  seed(0);
  constexpr int64_t kRows = 3001;
  const Tensor loc = at::randn({61, kRows, 3}, at::kDouble).movedim(0, 1);
  const dist::Independent normals(dist::Normal(loc, loc.abs() + 0.1), 1);
  Tensor values = 3 * at::randn({2, kRows, 3}, at::kDouble);
  values[0][1700][1] = dist::kInfinity;
  values[1][2900][0] = NAN;
  for (const Shape& weights : {Shape{61}, Shape{kRows, 61}}) {
    const Distribution p = MixtureSameFamily(Categorical(at::randn(weights, at::kDouble)), normals);
    ASSERT_TRUE(dist::suits_batches(p.family(), {}, 61 * int64_t{3}));
    const auto expect_parts = [&](int64_t axis, const dist::Method& method, const Tensor& value) {
      const Tensor expected = joined_parts(kRows, axis, [&](int64_t start, int64_t count) {
        return method(p.map_batch([&](const Tensor& t) { return t.narrow(0, start, count); }),
                      value.dim() == 3 ? value.narrow(1, start, count) : value);
      });
      EXPECT_TRUE(close(method(p, value), expected));
    };
    const Tensor shared = values[0][0];
    expect_parts(0, [](const Distribution& d, const Tensor&) { return d.mean(); }, shared);
    expect_parts(0, [](const Distribution& d, const Tensor&) { return d.stddev(); }, shared);
    expect_parts(0, &Distribution::log_prob, shared);
    expect_parts(1, &Distribution::log_prob, values);
    expect_parts(1, &Distribution::cdf, values);
    expect_parts(0, &Distribution::log_survival, shared);
    const c10::InferenceMode serving;
    expect_parts(0, &Distribution::log_prob, shared.clone());
  }
}

TEST(Methods, DensitiesTakeAGridAndKeepItsGradient) {
  seed(0);
  const Tensor x = at::randn({300, 2}, at::kDouble);
  const Tensor grid = at::randn({23, 1500, 2}, at::kDouble);
  layers::FlowOptions steps;
  steps.add(flows::SplineAutoregressive(flows::NetworkOptions().hidden({5})));
  for (const Sequential& model : {Sequential(layers::GaussianMixture(9)), Sequential(layers::Flow(steps))}) {
    fit(model, x.exp(), FitOptions().epochs(5).progress(false));
    const Distribution p = predict(model, x);
    const Tensor expected =
        joined_parts(1500, 1, [&](int64_t start, int64_t count) { return p.log_prob(grid.narrow(1, start, count)); });
    EXPECT_TRUE(close(p.log_prob(grid), expected));
    EXPECT_TRUE(p.log_prob(grid.clone().requires_grad_()).requires_grad());
    if (!p.is<dist::NormalizingFlow>()) continue;
    EXPECT_TRUE(close(p.sample({40'003}, make_generator(1)), p.sample_and_log_prob({40'003}, make_generator(1)).value));
  }
}

TEST(Methods, ALargeMixtureThatCannotBeSplitRunsWhole) {
  seed(0);
  const Tensor loc = at::randn({6001, 200}, at::kDouble);
  const Tensor skewness = at::randn({200}, at::kDouble);
  const Distribution components = dist::Transformed(dist::Normal(loc, 1.0), bijectors::SinhArcsinh(skewness, 1.0));
  const MixtureSameFamily p(Categorical(at::zeros({200}, at::kDouble)), components);
  const Tensor value = at::randn({6001}, at::kDouble);
  EXPECT_TRUE(close(p.log_prob(value), components.log_prob(value.unsqueeze(1)).logsumexp(1) - std::log(200)));
}

TEST(Methods, AMixtureThatCannotBeSplitIsSampled) {
  seed(0);
  const Distribution components = dist::Transformed(dist::Normal(at::tensor({-1.0, 0.0, 2.0}), 0.5),
                                                    bijectors::SinhArcsinh(at::tensor({0.5, -1.0, 0.2}), 1.0));
  const Tensor shared = at::tensor({0.0, 1.0, -1.0});
  for (const Tensor& logits : {shared, at::stack({shared, -shared})}) {
    const MixtureSameFamily p(Categorical(logits), components);
    const Tensor draws = p.sample({20'000});
    ASSERT_EQ(draws.sizes(), at::IntArrayRef(concatenate({20'000}, p.batch_shape())));
    for (const double point : {-1.0, 0.0, 2.0})  // four standard errors
      EXPECT_LT(((draws <= point).to(at::kDouble).mean(0) - p.cdf(point)).abs().max().item<double>(), 0.014);
  }
}

TEST(Methods, ALargeMixtureKeepsAForwardDerivative) {
  seed(0);
  const Tensor loc = at::randn({40}, at::kDouble);
  const MixtureSameFamily p(Categorical(at::zeros_like(loc)), dist::Normal(loc, 1.0));
  const Tensor value = at::randn({20'003}, at::kDouble);
  const auto level = static_cast<int64_t>(torch::autograd::forward_ad::enter_dual_level());
  const Tensor dual = p.log_prob(at::_make_dual(value, at::ones_like(value), level));
  const Tensor slope = std::get<1>(at::_unpack_dual(dual, level));
  torch::autograd::forward_ad::exit_dual_level(level);
  const Tensor offsets = loc - value.unsqueeze(1);
  EXPECT_TRUE(close(slope, ((-0.5 * offsets.square()).softmax(1) * offsets).sum(1)));
}

TEST(Methods, AMixturesQuantileInvertsItsCdf) {
  seed(0);
  const Categorical weights(3 * at::randn({50, 4}, at::kDouble));
  const Tensor a = (2 * at::randn({50, 4}, at::kDouble)).exp();
  const Tensor loc = 10 * at::randn({50, 4}, at::kDouble);
  for (const Distribution& components :
       std::vector<Distribution>{dist::Normal(loc, a), dist::Cauchy(loc, a), dist::Gamma(a + 0.3, 2.0)}) {
    const MixtureSameFamily p(weights, components);
    for (const double level : {1e-12, 0.025, 0.5, 0.9, 1 - 1e-11}) {
      const Tensor x = p.quantile(level);
      const Tensor tail = level < 0.99 ? p.cdf(x) / level : p.log_survival(x).exp() / (1 - level);
      EXPECT_TRUE(close(tail, at::ones_like(tail), 1e-9)) << components.name() << " at " << level;
    }
  }
}

TEST(Methods, AQuantileIsTheStartOfAPlateauAndPassesANarrowPeak) {
  const Tensor starts = at::tensor({0.0, 5.0});
  const MixtureSameFamily gap(Categorical(at::zeros({2}, at::kDouble)), dist::Uniform(starts, starts + 1));
  EXPECT_TRUE(close(gap.quantile(at::tensor({0.0, 0.25, 0.5, 0.75, 1.0})), at::tensor({0.0, 0.5, 1.0, 5.5, 6.0})));
  const MixtureSameFamily peaks(Categorical(at::zeros({3}, at::kFloat)),
                                dist::Normal(at::tensor({999.F, 1000.F, 1001.F}), 1e-7));
  EXPECT_TRUE(close(peaks.quantile(at::tensor({0.1F, 0.9F})), at::tensor({999.F, 1001.F}), 1e-6));
}

TEST(Methods, BinaryMixturesKeepTheDigitsOfATinyVariance) {
  const MixtureSameFamily p(Categorical(at::zeros({2}, at::kFloat)), dist::Bernoulli(at::tensor({30.F, 32.F})));
  EXPECT_NEAR(p.variance().item<double>() / (0.5 * (std::exp(-30) + std::exp(-32))), 1, 1e-5);
}

}  // namespace
}  // namespace credence::test
