#include <credence/credence.h>

#include "support/gradients.h"
#include "support/replay.h"

namespace credence::test {
namespace {

struct BijectorRow {
  std::string name;
  Bijector bijector;
  std::vector<double> x;  // one event, and its image worked out separately
  std::vector<double> y;
};

void PrintTo(const BijectorRow& row, std::ostream* stream) { *stream << row.name; }

std::vector<BijectorRow> bijector_table() {
  using namespace bijectors;
  const double softplus_1 = std::log1p(std::exp(1));
  return {
      {"Identity", Identity(), {0.3}, {0.3}},
      {"Exp", Exp(), {0.3}, {std::exp(0.3)}},
      {"Softplus", Softplus(), {25}, {25 + std::exp(-25)}},
      {"Sigmoid", Sigmoid(), {-2}, {1 / (1 + std::exp(2))}},
      {"Tanh", Tanh(), {0.3}, {std::tanh(0.3)}},
      {"Shift", Shift(2), {0.3}, {2.3}},
      {"Scale", Scale(-3), {0.3}, {-0.9}},
      {"Chain", Chain({Shift(1), Exp(), Scale(2)}), {0.3}, {1 + std::exp(0.6)}},
      {"FillScaleTriL", FillScaleTriL(0.5), {1, 2, 0}, {softplus_1 + 0.5, 0, 2, std::numbers::ln2 + 0.5}},
      {"ChainOfRanks", Chain({FillScaleTriL(0), Scale(2)}), {0.5, 1, 0}, {softplus_1, 0, 2, std::numbers::ln2}},
  };
}

class BijectorContract : public testing::TestWithParam<BijectorRow> {
 protected:
  static Tensor random_input(const Shape& batch, at::ScalarType dtype = at::kDouble) {
    return at::randn(GetParam().bijector.input_rank() == 0 ? batch : concatenate(batch, {6}), make_generator(0), dtype);
  }
};

TEST_P(BijectorContract, MapsAKnownPoint) {
  const auto& [name, bijector, x, y] = GetParam();
  EXPECT_TRUE(close(bijector.forward(at::tensor(x, at::kDouble)).flatten(), at::tensor(y, at::kDouble), 1e-14));
}

TEST_P(BijectorContract, RoundTripsInBatchesAndBothDtypes) {
  const Bijector& bijector = GetParam().bijector;
  for (const auto& [dtype, tolerance] : {std::pair(at::kDouble, 1e-10), std::pair(at::kFloat, 2e-4)}) {
    const Tensor x = random_input({4, 3}, dtype);
    const auto [y, log_det] = bijector.forward_and_log_det(x);
    const auto [back, inverse_log_det] = bijector.inverse_and_log_det(y);
    EXPECT_EQ(log_det.sizes(), at::IntArrayRef({4, 3}));
    EXPECT_EQ(log_det.scalar_type(), dtype);
    EXPECT_EQ(y.dim(), 2 + bijector.output_rank());
    EXPECT_TRUE(y.equal(bijector.forward(x)));
    EXPECT_TRUE(close(back, x, tolerance));
    EXPECT_TRUE(close(inverse_log_det, -log_det, tolerance));
  }
}

TEST_P(BijectorContract, LogDeterminantMatchesAutogradsJacobian) {
  const Tensor x = random_input({}).requires_grad_();
  const auto [y, log_det] = GetParam().bijector.forward_and_log_det(x);
  Tensors rows;
  for (const Tensor& element : y.flatten().unbind()) rows.push_back(gradients(element, {x}).front().flatten());
  const Tensor jacobian = at::stack(rows);  // rows of zeros, above a triangle's diagonal, drop out of J'J
  EXPECT_TRUE(close(log_det, 0.5 * jacobian.t().mm(jacobian).logdet()));
}

TEST_P(BijectorContract, ReplayEqualsEager) {
  const Tensor x = random_input({5}).requires_grad_();
  const auto body = [&] {
    const auto [y, log_det] = GetParam().bijector.forward_and_log_det(x);
    return Tensors{y, log_det, gradients(y.sum() + log_det.sum(), {x}).front()};
  };
  expect_replays(body, [&] { x.data().normal_(); }, 1e-12);
}

INSTANTIATE_TEST_SUITE_P(Bijectors, BijectorContract, testing::ValuesIn(bijector_table()),
                         testing::PrintToStringParamName());

TEST(Bijectors, RefuseBadArguments) {
  EXPECT_TRUE(throws([] { bijectors::Scale(0); }, {"Scale", "is 0", "not zero"}));
  EXPECT_TRUE(throws([] { bijectors::Chain(std::vector<Bijector>()); }, {"Chain", "empty"}));
  EXPECT_TRUE(
      throws([] { std::ignore = bijectors::FillScaleTriL().forward(at::zeros({4})); }, {"[4]", "d (d + 1) / 2"}));
}

}  // namespace
}  // namespace credence::test
