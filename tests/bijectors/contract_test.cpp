#include "bijectors/table.h"
#include "support/gradients.h"
#include "support/replay.h"

namespace credence::test {
namespace {

class BijectorContract : public testing::TestWithParam<BijectorRow> {
 protected:
  static Tensor noise(const Shape& batch, at::ScalarType dtype = at::kDouble) {
    return at::randn(concatenate(batch, GetParam().x.sizes()), make_generator(0), dtype);
  }
  static Tensor in_domain(const Tensor& noise) { return GetParam().domain.from_noise(noise); }

  const Bijector& bijector_ = GetParam().bijector;
};

Tensor jacobian(const Tensor& output, const Tensor& input) {
  Tensors rows;
  for (const Tensor& element : output.flatten().unbind()) rows.push_back(gradients(element, {input}).front().flatten());
  return at::stack(rows);
}

TEST_P(BijectorContract, MapsAKnownPoint) {
  EXPECT_TRUE(close(bijector_.forward(GetParam().x), GetParam().y, 1e-14));
  EXPECT_TRUE(close(bijector_.inverse(GetParam().y), GetParam().x, 1e-13));
  EXPECT_EQ(bijector_.input_rank(), GetParam().x.dim());
  EXPECT_EQ(bijector_.output_rank(), GetParam().y.dim());
}

TEST_P(BijectorContract, RoundTripsInBatchesAndBothDtypes) {
  for (const auto& [dtype, tolerance] : {std::pair(at::kDouble, 1e-10), std::pair(at::kFloat, 2e-4)}) {
    const Tensor x = in_domain(noise({4, 3}, dtype));
    const auto [y, log_det] = bijector_.forward_and_log_det(x);
    const auto [back, inverse_log_det] = bijector_.inverse_and_log_det(y);
    for (const Tensor& result : {y, log_det, back, inverse_log_det}) {
      EXPECT_EQ(result.scalar_type(), dtype);
      EXPECT_TRUE(result.isfinite().all().item<bool>());
    }
    EXPECT_EQ(log_det.sizes(), at::IntArrayRef({4, 3}));
    EXPECT_TRUE(y.equal(bijector_.forward(x)));
    EXPECT_TRUE(back.equal(bijector_.inverse(y)));
    EXPECT_TRUE(close(back, x, tolerance));
    EXPECT_TRUE(close(inverse_log_det, -log_det, tolerance));

    const Mapped alone = bijector_.forward_and_log_det(x[2][1]);
    EXPECT_TRUE(close(alone.value, y[2][1], tolerance));
    EXPECT_TRUE(close(alone.log_det, log_det[2][1], tolerance));
  }
}

TEST_P(BijectorContract, LogDeterminantMatchesAutogradsJacobian) {
  for (const Tensor& u : leaves(noise({3}).unbind())) {
    const Tensor x = in_domain(u);
    const auto [y, log_det] = bijector_.forward_and_log_det(x);
    // dy/du = dy/dx dx/du, and the noise u moves x in every direction that the domain allows.
    const Tensor dy_dx =
        jacobian(GetParam().range.coordinates(y), u).mm(jacobian(GetParam().domain.coordinates(x), u).pinverse());
    EXPECT_TRUE(close(log_det, std::get<1>(dy_dx.slogdet())));
  }
}

TEST_P(BijectorContract, GradientsMatchFiniteDifferencesInBothDirections) {
  const auto total = [](const Mapped& mapped) { return mapped.value.sin().sum() + mapped.log_det.sum(); };
  expect_gradients_match([&](const Tensors& u) { return total(bijector_.forward_and_log_det(in_domain(u[0]))); },
                         {noise({2})});
  expect_gradients_match(
      [&](const Tensors& u) { return total(bijector_.inverse_and_log_det(bijector_.forward(in_domain(u[0])))); },
      {noise({2})});
}

TEST_P(BijectorContract, IsNotFiniteOutsideItsRangeOrDomainAndDoesNotThrow) {
  const auto is_finite = [](const Tensor& event) { return event.isfinite().all().item<bool>(); };
  for (const Tensor& y : GetParam().outside_range) {
    EXPECT_FALSE(is_finite(bijector_.inverse(y))) << y;
    EXPECT_FALSE(is_finite(bijector_.inverse_and_log_det(y).value)) << y;
  }
  for (const Tensor& x : GetParam().outside_domain) EXPECT_FALSE(is_finite(bijector_.forward(x))) << x;

  const Tensor& y = GetParam().y;
  const Tensor beside_nan = bijector_.inverse_and_log_det(at::stack({y, y * NAN})).value;
  EXPECT_TRUE(close(beside_nan[0], GetParam().x));
  EXPECT_FALSE(is_finite(beside_nan[1]));
  EXPECT_EQ(bijector_.forward(at::zeros_like(GetParam().x)).sizes(), y.sizes());
}

TEST_P(BijectorContract, ReplayEqualsEager) {
  const Tensor u = noise({5}).requires_grad_();
  const auto body = [&] {
    const auto [y, log_det] = bijector_.forward_and_log_det(in_domain(u));
    return Tensors{y, log_det, gradients(y.sum() + log_det.sum(), {u}).front()};
  };
  expect_replays(body, [&] { u.data().normal_(); }, 1e-12);
}

TEST_P(BijectorContract, ReplayOfTheInverseEqualsEager) {
  const Tensor y = bijector_.forward(in_domain(noise({5}))).clone().requires_grad_();
  const auto body = [&] {
    const auto [x, log_det] = bijector_.inverse_and_log_det(y);
    return Tensors{x, log_det, gradients(x.sum() + log_det.sum(), {y}).front()};
  };
  expect_replays(body, [&] { y.data().copy_(bijector_.forward(in_domain(noise({5}).normal_()))); }, 1e-12);
}

INSTANTIATE_TEST_SUITE_P(Bijectors, BijectorContract, testing::ValuesIn(bijector_table()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace credence::test
