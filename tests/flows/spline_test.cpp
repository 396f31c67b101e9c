#include <credence/credence.h>

#include "support/gradients.h"

namespace credence::test {
namespace {

using bijectors::RationalQuadraticSpline;

Tensor reals(const std::vector<double>& values) { return at::tensor(values, at::kDouble); }

TEST(Spline, PassesThroughItsKnotsWithTheirSlopes) {
  const RationalQuadraticSpline spline(reals({0.1, 0.7, 1.2}), reals({1, 0.6, 0.4}), reals({3, 0.25}));
  const Tensor x = reals({-1e30, -1, -0.9, -0.2, 1, 7}).requires_grad_();
  const Tensor expected = reals({-1e30, -1, 0, 0.6, 1, 7}).requires_grad_();
  const Tensor slopes = reals({1, 1, 3, 0.25, 1, 1});
  const auto [y, log_det] = spline.forward_and_log_det(x);
  EXPECT_TRUE(close(y, expected, 1e-14));
  EXPECT_TRUE(close(log_det, slopes.log()));
  EXPECT_TRUE(close(gradients(y.sum(), {x}).front(), slopes));
  EXPECT_TRUE(close(spline.inverse(expected), x, 1e-14));
  EXPECT_TRUE(close(gradients(spline.inverse(expected).sum(), {expected}).front(), 1 / slopes));
  // Halfway through a bin of mean slope s, the spline has risen by (s + left) / (2 s + left + right) of its height.
  EXPECT_TRUE(close(spline.forward(reals({-0.95})), reals({-1 + (11.0 / 24)})));
  EXPECT_TRUE(spline.forward(reals({NAN})).isnan().item<bool>());
}

TEST(Spline, HasGradientsForBatchesOfParameters) {
  seed(0);
  for (const bool invert : {false, true}) {
    const auto total = [invert](const Tensors& t) {
      const RationalQuadraticSpline spline(3 * t[0].softmax(-1), 3 * t[1].softmax(-1), t[2].exp(), t[3] - 1.5);
      const auto [y, log_det] = invert ? spline.inverse_and_log_det(t[4]) : spline.forward_and_log_det(t[4]);
      return (y * y + log_det).sum();
    };
    const auto random = [](const Shape& shape) { return at::randn(shape, at::kDouble); };
    expect_gradients_match(total, {random({2, 4}), random({4}), random({2, 3}), 0.1 * random({}), random({5, 1})});
  }
}

TEST(Spline, InvertsExtremeSlopesInFloat32) {
  const Tensor sizes = at::tensor({1.0F, 1.0F, 1.0F});
  const RationalQuadraticSpline spline(sizes, sizes, at::tensor({1e-3F, 1e3F}), 0);
  const Tensor y = at::linspace(0, 3, 1001);
  const auto [x, log_det] = spline.inverse_and_log_det(y);
  EXPECT_TRUE(log_det.isfinite().all().item<bool>());
  EXPECT_TRUE(close(spline.forward(x), y, 2e-4));  // a slope of 1e3 times the spacing of floats near 2
}

TEST(Spline, RefusesBadArguments) {
  const Tensor two = reals({1, 1});
  const Tensor one = reals({1});
  EXPECT_TRUE(throws([&] { RationalQuadraticSpline(two, two, two); }, {"[2], [2], [2]", "K - 1"}));
  EXPECT_TRUE(throws([&] { RationalQuadraticSpline(two, 2 * two, one); }, {"sum of bin_heights is 4"}));
  EXPECT_TRUE(throws([&] { RationalQuadraticSpline(reals({3, -1}), two, one); }, {"bin_widths[1] is -1"}));
  EXPECT_TRUE(throws([&] { RationalQuadraticSpline(two, two, 0 * one); }, {"knot_slopes[0] is 0"}));
}

}  // namespace
}  // namespace credence::test
