#include <limits>

#include "simd/matmul.h"
#include "support/replay.h"

namespace credence::test {
namespace {

Tensor mostly_zeros(at::IntArrayRef shape, at::ScalarType dtype, double density) {
  return at::randn(shape, dtype) * (at::rand(shape) < density);
}

/// Adds a b to `out`, or stores it there. False if the kernel declines.
bool sparse_product(const Tensor& out, const Tensor& a, const Tensor& b, bool accumulate) {
  const simd::Loop loop{.rows = a.size(1),
                        .depth = a.size(2),
                        .cols = b.size(1),
                        .strides = {{{out.stride(1), 0, 1}, {a.stride(1), a.stride(2), 0}, {0, b.stride(0), 1}}},
                        .batches = a.size(0),
                        .out_batch = out.stride(0),
                        .a_batch = a.stride(0)};
  const std::array<void*, 3> data = {out.data_ptr(), a.data_ptr(), b.data_ptr()};
  const simd::Type type = out.scalar_type() == at::kFloat ? simd::Type::kFloat : simd::Type::kDouble;
  return simd::try_sparse_matmul(type, loop, data.data(), accumulate);
}

TEST(Matmul, SkipsTheZerosOfEitherFactorInEveryLayout) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    const std::vector<std::array<int64_t, 3>> shapes = {
        {128, 64, 128}, {83, 300, 150}, {121, 77, 197}, {270, 530, 113}};
    for (const auto& [m, k, n] : shapes) {
      for (int variant = 0; variant < 6; ++variant) {
        SCOPED_TRACE(testing::Message() << m << ' ' << k << ' ' << n << " variant " << variant);
        const bool is_left = variant % 2 == 0;
        const bool accumulate = variant % 3 == 0;
        const double density = is_left ? 0.1 : 1;
        const std::array layouts = {mostly_zeros({5, m, k}, dtype, density),
                                    mostly_zeros({5, k, m}, dtype, density).mT(),
                                    mostly_zeros({5, m, k, 2}, dtype, density).select(3, 1)};
        const Tensor& a = layouts[variant / 2];
        const Tensor b = mostly_zeros({k, n + 3}, dtype, is_left ? 1 : 0.1).narrow(1, 1, n);
        const Tensor padded = at::randn({5, m, n + 2}, dtype);
        const Tensor expected = padded.clone();
        expected.narrow(2, 1, n).mul_(accumulate ? 1 : 0).add_(a.matmul(b));
        ASSERT_TRUE(sparse_product(padded.narrow(2, 1, n), a, b, accumulate));
        EXPECT_TRUE(close_in_norm(padded, expected, tolerance_for(dtype)));
      }
    }
    const Tensor dense = at::randn({1, 128, 128}, dtype);
    EXPECT_FALSE(sparse_product(at::empty_like(dense), dense, dense[0], false));
  });
}

TEST(Matmul, SkippedZerosStillMeetInfinityAndNaN) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    const Tensor a = mostly_zeros({1, 140, 150}, dtype, 0.1);
    const Tensor b = at::randn({150, 125}, dtype);
    a[0][5][149] = std::numeric_limits<double>::quiet_NaN();
    b[70][124] = std::numeric_limits<double>::infinity();
    const Tensor expected = (a.unsqueeze(3) * b).sum(2);
    const Tensor out = at::empty_like(expected);
    ASSERT_TRUE(sparse_product(out, a, b, false));
    EXPECT_TRUE(at::equal(out.isnan(), expected.isnan()));
    EXPECT_TRUE(close_in_norm(out.nan_to_num(0, 9, -9), expected.nan_to_num(0, 9, -9), tolerance_for(dtype)));
  });
}

TEST(Matmul, AReplayFollowsAFactorThatTurnsSparse) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    const Tensor x = at::randn({150, 201}, dtype) + 6;
    const Tensor weight = at::randn({170, 201}, dtype);
    expect_replays([&] { return std::vector{at::linear(x.relu(), weight), x.relu().t().mm(x)}; }, [&] { x.sub_(3); },
                   tolerance_for(dtype));
  });
}

TEST(Matmul, EveryRemainderOfRows) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    const Tensor a = at::randn({20, 20}, dtype);
    const Tensor b = at::randn({20, 83}, dtype);
    const auto body = [&] {
      std::vector<Tensor> products;
      for (int64_t n = 2; n <= 20; ++n)
        products.push_back(a.narrow(0, 0, n).narrow(1, 0, n).tril().mm(b.narrow(0, 0, n)));
      return products;
    };
    expect_replays(body, [&] { b.normal_(); }, tolerance_for(dtype));
  });
}

// Blocks overlap at the end of a row, and shed work beside a diagonal.
TEST(Matmul, EveryRemainderOfColumnsWithEveryTriangle) {
  using simd::Triangle;
  const auto keep = [](const Tensor& x, Triangle side) {
    return side == Triangle::kLower ? x.tril() : side == Triangle::kUpper ? x.triu() : x;
  };
  for_each_target_and_dtype([&](at::ScalarType dtype) {
    const simd::Type type = dtype == at::kFloat ? simd::Type::kFloat : simd::Type::kDouble;
    for (int64_t n = 1; n <= 140; n += n < 70 ? 1 : 7) {
      for (int shape = 0; shape < 7; ++shape) {
        const auto side = [&](int pair) {
          return shape / 2 != pair ? Triangle::kFull : shape % 2 == 0 ? Triangle::kLower : Triangle::kUpper;
        };
        const int64_t m = shape / 2 == 2 ? n : 1 + (n * 7 % 53);
        const int64_t k = shape / 2 == 0 ? m : shape / 2 == 1 ? n : 1 + (n * 37 % 300);
        const Tensor a = keep(at::randn({m, k}, dtype), side(0));
        const Tensor b = keep(at::randn({k, n}, dtype), side(1));
        const Tensor out = at::randn({m, n + 1}, dtype);  // whose last column must be left alone
        const bool accumulate = (n + shape) % 3 == 0;
        const Tensor expected = out.clone();
        expected.narrow(1, 0, n).mul_(accumulate ? 1 : 0).add_(a.mm(b));
        const simd::Loop loop{.rows = m,
                              .depth = k,
                              .cols = n,
                              .strides = {{{n + 1, 0, 1}, {k, 1, 0}, {0, n, 1}}},
                              .row_depth = side(0),
                              .depth_col = side(1),
                              .row_col = side(2)};
        const std::array<void*, 3> data = {out.data_ptr(), a.data_ptr(), b.data_ptr()};
        simd::matmul_kernel(type)(loop, data.data(), accumulate);
        ASSERT_TRUE(close_in_norm(keep(out, side(2)), keep(expected, side(2)), tolerance_for(dtype)))
            << n << ", " << shape;
      }
    }
  });
}

TEST(Matmul, LargeFactorsAreTakenInBlocks) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    const Tensor tall = at::randn({1003, 300}, dtype);
    const Tensor squares = at::randn({3, 300, 300}, dtype);
    const Tensor b = at::randn({300, 19}, dtype);
    const auto body = [&] {
      return std::vector{tall.mm(b), squares.tril().matmul(b), squares.triu().matmul(b), tall.t().mm(tall + 1).tril()};
    };
    expect_replays(body, [&] { b.normal_(); }, tolerance_for(dtype));
  });
}

}  // namespace
}  // namespace credence::test
