#include <credence/credence.h>

#include "support/gradients.h"
#include "support/replay.h"

namespace credence::test {
namespace {

using StepPointer = std::shared_ptr<flows::Step>;

struct StepRow {
  std::string name;
  StepPointer (*make)();
};

template <class Holder>
StepPointer network_step() {
  return Holder(flows::NetworkOptions().hidden({12, 12}).bins(5).bound(3)).ptr();
}

std::vector<StepRow> step_table() {
  using namespace flows;
  return {
      {"ActNorm", []() -> StepPointer { return ActNorm().ptr(); }},
      {"LULinear", []() -> StepPointer { return LULinear().ptr(); }},
      {"RealNVP", network_step<RealNVP>},
      {"MaskedAutoregressive", network_step<MaskedAutoregressive>},
      {"InverseAutoregressive", network_step<InverseAutoregressive>},
      {"SplineCoupling", network_step<SplineCoupling>},
      {"SplineAutoregressive", network_step<SplineAutoregressive>},
      {"SplineInverseAutoregressive", network_step<SplineInverseAutoregressive>},
  };
}

void PrintTo(const StepRow& row, std::ostream* stream) { *stream << row.name; }

class EveryStep : public testing::TestWithParam<std::tuple<StepRow, bool>> {
 protected:
  static bool is_conditional() { return std::get<1>(GetParam()); }

  static StepPointer fresh(int64_t size, int64_t turn = 0, at::ScalarType dtype = at::kDouble) {
    seed(size);
    StepPointer step = std::get<0>(GetParam()).make();
    step->build({size, dtype, is_conditional() ? 2 : 0, turn});
    return step;
  }
  /// Far from the identity, and with values under the masks too.
  static StepPointer disturbed(int64_t size, int64_t turn = 0, at::ScalarType dtype = at::kDouble) {
    StepPointer step = fresh(size, turn, dtype);
    for (const Tensor& parameter : step->module().parameters()) parameter.data().add_(at::randn_like(parameter), 0.2);
    return step;
  }
  static Tensor context(const Shape& batch, at::ScalarType dtype = at::kDouble) {
    return is_conditional() ? at::randn(concatenate(batch, {2}), dtype) : Tensor();
  }
};

TEST_P(EveryStep, StartsAsTheIdentity) {
  const Tensor x = at::randn({20, 3}, at::kDouble);
  const auto [y, log_det] = fresh(3)->bijector(context({20})).forward_and_log_det(x);
  EXPECT_TRUE(close(y, x));
  EXPECT_TRUE(close(log_det, at::zeros({20})));
}

TEST_P(EveryStep, RoundTripsInBatchesAndBothDtypes) {
  for (const auto& [dtype, tolerance] : {std::pair(at::kDouble, 1e-10), std::pair(at::kFloat, 2e-4)}) {
    for (const int64_t size : {1, 2, 5}) {
      const Bijector bijector = disturbed(size, size, dtype)->bijector(context({3}, dtype));
      const Tensor x = 2 * at::randn({40, 3, size}, dtype);  // some lie outside a spline's bins
      const auto [y, log_det] = bijector.forward_and_log_det(x);
      const auto [back, inverse_log_det] = bijector.inverse_and_log_det(y);
      EXPECT_EQ(log_det.sizes(), at::IntArrayRef({40, 3}));
      EXPECT_EQ(log_det.scalar_type(), dtype);
      EXPECT_FALSE(close(y, x, 1e-3));
      EXPECT_TRUE(close(back, x, tolerance)) << size;
      EXPECT_TRUE(close(inverse_log_det, -log_det, tolerance)) << size;
    }
  }
}

TEST_P(EveryStep, LogDeterminantsMatchAutogradsJacobian) {
  for (const int64_t size : {1, 2, 5}) {
    for (const int64_t turn : {0, 1, 2, 3}) {
      const Bijector bijector = disturbed(size, turn)->bijector(context({6}));
      const Tensor x = (2 * at::randn({6, size}, at::kDouble)).requires_grad_();
      for (const auto& [y, log_det] : {bijector.forward_and_log_det(x), bijector.inverse_and_log_det(x)}) {
        Tensors rows;
        for (const Tensor& column : y.unbind(1)) rows.push_back(gradients(column.sum(), {x}).front());
        EXPECT_TRUE(close(log_det, at::stack(rows, 1).logdet())) << size << ' ' << turn;
      }
    }
  }
}

TEST_P(EveryStep, TheDensityIntegratesToOneAndHasTheEstimatedMoments) {
  const at::NoGradGuard no_grad;
  const StepPointer step = disturbed(2);
  const dist::NormalizingFlow flow({step->map()}, {}, context({}));
  // The grid is uniform in asinh(y), to reach far into the tails.
  const Tensor u = at::linspace(-4, 4, 321, at::kDouble);
  const Tensor grid = at::cartesian_prod({u.sinh(), u.sinh()});
  const Tensor mass = (flow.log_prob(grid).exp() * at::outer(u.cosh(), u.cosh()).flatten() / 1600).unsqueeze(1);
  EXPECT_NEAR(mass.sum().item<double>(), 1, 1e-3);

  const Tensor mean = (mass * grid).sum(0);
  const Tensor covariance = (mass * (grid - mean)).t().mm(grid - mean);
  const Tensor scale = covariance.diagonal().sqrt();
  const double error = 3 / std::sqrt(is_conditional() ? flow.kDrawsPerRow : flow.kSharedDraws);
  EXPECT_TRUE(close((flow.mean() - mean) / scale, at::zeros({2}), error / 2));
  EXPECT_TRUE(close((flow.covariance() - covariance) / at::outer(scale, scale), at::zeros({2, 2}), error));
  EXPECT_TRUE(close(flow.variance(), flow.covariance().diagonal()));
  EXPECT_TRUE(close((mass * (grid <= flow.quantile(0.3))).sum(0), at::full({2}, 0.3), 0.04));
}

TEST_P(EveryStep, ADrawComesWithItsDensity) {
  const dist::NormalizingFlow flow({disturbed(3)->map(), disturbed(3, 1)->map()}, {}, context({4}));
  const auto [y, log_prob] = flow.sample_and_log_prob({5}, make_generator(0));
  EXPECT_TRUE(close(log_prob, flow.log_prob(y)));
  EXPECT_TRUE(close(y, flow.sample({5}, make_generator(0))));
  const auto [x, log_det] = flow.bijector().inverse_and_log_det(y);
  EXPECT_TRUE(close(log_prob, dist::Normal(0, 1).log_prob(x).sum(-1) + log_det));
}

TEST_P(EveryStep, ReplaysInBothDirectionsWithoutLibraryCalls) {
  const StepPointer step = disturbed(3);
  const Tensor given = context({20});
  const Tensor x = at::randn({20, 3}, at::kDouble);
  const auto body = [&] {
    const dist::NormalizingFlow flow({step->map()}, {}, given);
    const auto [y, log_prob] = flow.sample_and_log_prob({2});
    return gradients(flow.log_prob(x).sum() + (y * y).sum() + log_prob.sum(), step->module().parameters());
  };
  expect_replays(body, [&] { x.normal_(0, 2); }, 1e-11);
  replay::Step replayed(body);
  replayed.run();
  EXPECT_THAT(replayed.report().library_calls, testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Flows, EveryStep, testing::Combine(testing::ValuesIn(step_table()), testing::Bool()),
                         [](const auto& row) {
                           return std::get<0>(row.param).name + (std::get<1>(row.param) ? "Conditional" : "");
                         });

}  // namespace
}  // namespace credence::test
