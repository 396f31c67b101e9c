#include <fstream>
#include <nlohmann/json.hpp>

#include "distributions/families.h"
#include "support/replay.h"

namespace credence::test {
namespace {

Tensor from_json(const nlohmann::json& value) {
  if (!value.is_array())
    return at::scalar_tensor(value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>(),
                             at::kDouble);
  Tensors parts;
  for (const auto& element : value) parts.push_back(from_json(element));
  return at::stack(parts);
}

class Contract : public testing::TestWithParam<FamilyRow> {
 protected:
  void SetUp() override {
    static const nlohmann::json kCases = nlohmann::json::parse(std::ifstream("tests/distributions/reference.json"));
    for (const auto& entry : kCases) {
      if (entry["name"] == GetParam().name) reference_ = entry;
    }
    ASSERT_FALSE(reference_.is_null());
    for (const auto& parameter : reference_["parameters"]) parameters_.push_back(from_json(parameter));
    seed(0);
  }

  [[nodiscard]] Tensor expected(const char* key) const { return from_json(reference_[key]); }
  [[nodiscard]] Distribution make() const { return GetParam().make(parameters_); }
  [[nodiscard]] Distribution make(const std::function<Tensor(const Tensor&, size_t)>& change) const {
    Tensors changed;
    for (size_t i = 0; i < parameters_.size(); ++i) changed.push_back(change(parameters_[i], i));
    return GetParam().make(changed);
  }

  /// The statistics that the reference has, by its keys.
  [[nodiscard]] std::map<std::string, Tensor> statistics(const Distribution& d) const {
    std::map<std::string, Tensor> found;
    for (const auto& [key, method] :
         {std::pair("mean", &Distribution::mean), std::pair("variance", &Distribution::variance),
          std::pair("covariance", &Distribution::covariance), std::pair("mode", &Distribution::mode),
          std::pair("entropy", &Distribution::entropy)}) {
      if (reference_.contains(key)) found[key] = (d.*method)();
    }
    return found;
  }

  nlohmann::json reference_;
  Tensors parameters_;
};

TEST_P(Contract, ValuesMatchTheReference) {
  const Distribution d = make();
  EXPECT_TRUE(close(d.log_prob(expected("points")), expected("log_prob")));
  for (const auto& [key, value] : statistics(d)) EXPECT_TRUE(close(value, expected(key.c_str()))) << key;
  if (reference_.contains("variance")) {
    EXPECT_TRUE(close(d.stddev().square(), expected("variance")));
  }
  if (reference_.contains("cdf")) {  // in logs, so that the lower tail counts
    EXPECT_TRUE(close(d.cdf(expected("points")).log(), expected("cdf").log()));
  }
  if (reference_.contains("quantile")) {
    EXPECT_TRUE(close(d.quantile(expected("levels")), expected("quantile")));
  }
}

TEST_P(Contract, Float32StaysFloat32AndClose) {
  const Distribution d = make([](const Tensor& t, size_t) { return t.to(at::kFloat); });
  const Tensor log_prob = d.log_prob(expected("points").to(at::kFloat));
  EXPECT_EQ(log_prob.scalar_type(), at::kFloat);
  EXPECT_TRUE(close(log_prob, expected("log_prob"), 2e-6));
  EXPECT_NE(d.sample({2}).scalar_type(), at::kDouble);
  for (const auto& [key, value] : statistics(d)) {
    EXPECT_NE(value.scalar_type(), at::kDouble) << key;
    EXPECT_TRUE(close(value, expected(key.c_str()), 2e-6)) << key;
  }
}

TEST_P(Contract, DensitiesSumToOne) {
  const Distribution d = make();
  if (!d.event_shape().empty()) {  // importance sampling from a wider normal
    const dist::Independent wide(dist::Normal(d.mean(), 1.5 * d.stddev()), 1);
    const auto [x, log_wide] = wide.sample_and_log_prob({200'000});
    const Tensor weights = (d.log_prob(x) - log_wide).exp();
    EXPECT_NEAR(weights.mean().item<double>(), 1, 5 * weights.std().item<double>() / std::sqrt(200'000));
    return;
  }
  const double step = GetParam().kind == FamilyRow::kContinuous ? 1e-3 : 1;
  EXPECT_NEAR(d.log_prob(at::arange(-80.0, 80.0, step, at::kDouble)).exp().sum().item<double>() * step, 1, 1e-9);
}

TEST_P(Contract, DrawsFollowTheDensity) {
  constexpr int64_t kDraws = 100'000;
  const Distribution d = make();
  const auto [x, log_prob] = d.sample_and_log_prob({kDraws});
  EXPECT_TRUE(close(log_prob, d.log_prob(x)));
  const Tensor draws = x.to(at::kDouble);
  if (d.event_shape().empty()) {
    // The largest gap to the summed density, by Kolmogorov and Smirnov's bound at the 0.1% level.
    const double step = GetParam().kind == FamilyRow::kContinuous ? 1e-3 : 1;
    const Tensor grid = at::arange(-80.0, 80.0, step, at::kDouble);
    const Tensor share_below =
        at::searchsorted(std::get<0>(draws.sort()), grid + (step / 2)) / static_cast<double>(kDraws);
    EXPECT_LT(((d.log_prob(grid).exp() * step).cumsum(0) - share_below).abs().max().item<double>(),
              1.95 / std::sqrt(kDraws));
    return;
  }
  const Tensor white = at::linalg_solve_triangular(at::linalg_cholesky(d.covariance()), (draws - d.mean()).t(), false);
  EXPECT_LT(white.mean(1).abs().max().item<double>(), 5 / std::sqrt(kDraws));
  EXPECT_LT((white.mm(white.t()) / kDraws - at::eye(white.size(0))).abs().max().item<double>(), 7 / std::sqrt(kDraws));
}

TEST_P(Contract, AGeneratorRepeatsDrawsAndLeavesTheGlobalOneAlone) {
  const Tensor before = at::detail::getDefaultCPUGenerator().get_state();
  EXPECT_TRUE(make().sample({50}, make_generator(4)).equal(make().sample({50}, make_generator(4))));
  EXPECT_TRUE(at::detail::getDefaultCPUGenerator().get_state().equal(before));
}

TEST_P(Contract, GradientsMatchFiniteDifferences) {
  const auto make_from = GetParam().make;
  const Tensor x = make().sample({4});
  if (GetParam().kind != FamilyRow::kPoint) {
    expect_gradients_match([&](const Tensors& p) { return make_from(p).log_prob(x).sum(); }, parameters_);
  }
  if (make().is_reparameterized()) {
    expect_gradients_match([&](const Tensors& p) { return make_from(p).sample({4}, make_generator(1)).sin().sum(); },
                           parameters_);
  }
}

// Parameter i gets a batch dimension in place i % 2, so the batch is made by broadcasting.
TEST_P(Contract, BatchesBroadcastAndAgreeWithTheirMembers) {
  const auto factor = [](int64_t index) { return 1 + (0.25 * static_cast<double>(index)); };
  const Distribution batch = make([&](const Tensor& t, size_t i) {
    return at::stack({t * factor(0), t * factor(1), t * factor(2)}).unsqueeze(i % 2 == 0 ? 1 : 0);
  });
  const Shape shape = {3, parameters_.size() > 1 ? 3 : 1};
  ASSERT_EQ(batch.batch_shape(), shape);
  const Tensor x = batch.sample({5});
  ASSERT_EQ(x.sizes().vec(), concatenate(concatenate({5}, shape), batch.event_shape()));
  const Tensor log_prob = batch.log_prob(x);

  const int64_t last = shape[1] - 1;
  const Distribution member = make([&](const Tensor& t, size_t i) { return t * factor(i % 2 == 0 ? 1 : last); });
  const Distribution sliced = batch.map_batch([&](const Tensor& t) { return t[1][last]; });
  const Tensor own = x.select(1, 1).select(1, last);
  EXPECT_TRUE(close(log_prob.select(1, 1).select(1, last), member.log_prob(own)));
  EXPECT_TRUE(close(sliced.log_prob(own), member.log_prob(own)));
  const auto of_member = statistics(member);
  for (const auto& [key, value] : statistics(batch)) EXPECT_TRUE(close(value[1][last], of_member.at(key))) << key;
  EXPECT_TRUE(throws([&] { std::ignore = batch.log_prob(at::zeros({7, 7, 7})); }, {"[7, 7, 7]", "batch shape"}));
}

TEST_P(Contract, ReplayEqualsEager) {
  const Tensors inputs = leaves(parameters_);
  const auto body = [&] {
    const Distribution d = GetParam().make(inputs);
    const auto [x, log_prob] = d.sample_and_log_prob({20});
    Tensors results = GetParam().kind == FamilyRow::kPoint ? Tensors() : gradients(log_prob.sum(), inputs);
    results.insert(results.end(), {x, log_prob});
    return results;
  };
  expect_replays(body, [&] { inputs.front().data().mul_(1.1); }, 1e-12);
}

INSTANTIATE_TEST_SUITE_P(Distributions, Contract, testing::ValuesIn(family_table()), testing::PrintToStringParamName());

}  // namespace
}  // namespace credence::test
