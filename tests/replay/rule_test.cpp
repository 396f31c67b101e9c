#include <torch/csrc/autograd/autograd.h>

#include "support/replay.h"

namespace credence::test {
namespace {

using Tensors = std::vector<Tensor>;

/// Replays must match the eager step, with nothing left to ATen.
void expect_lowered(const replay::Step::Body& body, const std::function<void()>& change, double tolerance) {
  expect_replays(body, change, tolerance);
  replay::Step step(body);
  step.run();
  EXPECT_THAT(step.report().library_calls, testing::IsEmpty());
}

/// The results, and then the gradients of a function that weighs all their elements differently.
Tensors with_gradients(Tensors results, const Tensors& leaves) {
  Tensor total = at::zeros({}, leaves.front().options());
  for (const Tensor& result : results) {
    if (result.requires_grad()) total = total + (result + 0.3).sin().sum();
  }
  for (Tensor& gradient : torch::autograd::grad({total}, leaves)) results.push_back(std::move(gradient));
  return results;
}

TEST(Rules, GatherAndScatterByElement) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    for (const Shape& shape : {Shape{5, 3, 4}, {1, 1, 1}, {3, 40, 2}, {2100, 7, 3}, {700, 19, 1}}) {
      for (const int64_t picks : {1, 3}) {
        const Tensor x = at::randn(shape, dtype).requires_grad_();
        const Tensor index = at::randint(shape[1], {shape[0], picks, shape[2]}, at::kLong);
        const auto body = [&] {
          const Tensor picked = x.exp().gather(1, index);
          Tensors results = {picked, x.scatter_add(1, index, picked), x.select(0, 0).expand_as(x).gather(-2, index),
                             x.gather(1, index.narrow(2, 0, 1)), x.take_along_dim(index - shape[1], 1)};
          if (picks == 1) results.insert(results.end(), {x.scatter(1, index, picked), x.scatter(1, index, 2.5)});
          return with_gradients(results, {x});
        };
        expect_lowered(body, [&] { x.detach().normal_(), index.random_(shape[1]); }, 10 * tolerance_for(dtype));
      }
    }
  });
}

TEST(Rules, GatherIgnoresInfinitiesThatItDoesNotChoose) {
  const Tensor x = at::tensor({1.0, -HUGE_VAL, std::nan(""), HUGE_VAL, 5.0, 6.0}).view({2, 3});
  const Tensor index = at::tensor({0, 1}, at::kLong).view({2, 1});
  replay::Step step([&] { return Tensors{x.gather(1, index)}; });
  EXPECT_TRUE(close(step.run().front().flatten(), at::tensor({1.0, 5.0})));
  EXPECT_EQ(step.report().replayed, 1);
}

TEST(Rules, TakeAndIndexWithIndicesOfAnyShape) {
  for (const Shape& shape : {Shape{7}, {3, 4}, {2, 9000}}) {
    const Tensor x = at::randn({4, 5, 9}, at::kDouble).requires_grad_();
    const Tensor index = at::randint(5, shape, at::kLong);
    const auto body = [&] {
      return with_gradients({x.take(index), x.index({at::indexing::Slice(), index}), x[1][2].index({index})}, {x});
    };
    expect_lowered(body, [&] { x.detach().normal_(), index.random_(5); }, 1e-12);
  }
}

TEST(Rules, APositionOutOfRangeIsStillAnError) {
  for (const int64_t entries : {3, 40}) {
    for (const int64_t rows : {2, 500}) {
      const Tensor x = at::randn({rows, entries});
      const Tensor places = at::zeros({rows, 1});
      replay::Step step([&] { return Tensors{x.gather(1, places.to(at::kLong))}; });
      for (int run = 0; run < 3; ++run) step.run();
      ASSERT_EQ(step.report().replayed, 3);
      for (const double place : {static_cast<double>(entries), -1.0, std::nan("")}) {
        places[1] = place;
        EXPECT_THROW(step.run(), c10::Error);
      }
    }
  }
}

TEST(Rules, ARepeatedIndexIsCheckedBeforeItIsFollowed) {
  const Tensor x = at::randn({9000, 20, 3});
  const Tensor index = at::zeros({9000, 1, 1}, at::kLong);
  replay::Step step([&] { return Tensors{x.gather(1, index.expand({-1, 1, 3}).contiguous())}; });
  for (int run = 0; run < 3; ++run) step.run();
  ASSERT_EQ(step.report().replayed, 3);
  index[7] = int64_t{1} << 40;
  EXPECT_THROW(step.run(), c10::Error);
}

TEST(Rules, AnIndexMadeTileByTileIsCheckedBeforeItIsFollowed) {
  const Tensor x = at::randn({9000, 20});
  const Tensor parts = at::zeros({9000, 3});
  replay::Step step([&] { return Tensors{x.tanh().gather(1, parts.sum(1, true).to(at::kLong))}; });
  for (int run = 0; run < 3; ++run) step.run();
  ASSERT_EQ(step.report().replayed, 3);
  parts[7] = 1e12;
  EXPECT_THROW(step.run(), c10::Error);
}

TEST(Rules, RunningSumsOfAnyLengthAndLayout) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    for (const Shape& shape : {Shape{1, 1}, {1, 1000}, {3, 50}, {37, 5}, {9001, 4}, {130, 131}}) {
      const Tensor x = at::randn(shape, dtype).requires_grad_();
      const auto body = [&] {
        const Tensor y = x.tanh() / 8;
        return with_gradients({y.cumsum(0), y.cumsum(1), y[0].cumsum(0), y[0].expand({3, -1}).cumsum(0),
                               y.t().expand({2, -1, -1}).cumsum(2)},
                              {x});
      };
      expect_lowered(body, [&] { x.detach().normal_(); }, 10 * tolerance_for(dtype));
    }
  });
}

TEST(Rules, PlacesOfExtremesAreTheFirstOrNaN) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    const Tensor x = at::randint(3, {300, 37}, dtype);
    const auto body = [&] {
      const auto [greatest, place] = x.max(1);
      return Tensors{greatest, place, std::get<1>(x.min(0, true)), x.argmax(0), x.argmin(-1, true)};
    };
    expect_lowered(body, [&] { x.random_(9), x[5][7] = NAN, x[5][20] = NAN, x[9] = -HUGE_VAL; }, 0);
    const Tensor leaf = at::randn({6, 5}, dtype).requires_grad_();
    expect_lowered([&] { return with_gradients({std::get<0>(leaf.max(1))}, {leaf}); }, [&] { leaf.detach().normal_(); },
                   tolerance_for(dtype));
  });
}

TEST(Rules, SmallIntegersAreExact) {
  for (const int64_t count : {5, 20'001}) {
    const Tensor n = at::randint(-(int64_t{1} << 40), int64_t{1} << 40, {count}, at::kLong);
    const Tensor x = 50 * at::randn({count, 3});
    const auto body = [&] {
      const Tensor k = (x > 0).sum(1);
      return Tensors{k,
                     x.to(at::kLong),
                     at::add(n, k, -3) - 1,
                     n.remainder(49),
                     (n + k).to(at::kInt),
                     k.unsqueeze(1) == at::arange(4),
                     at::where(n < k, n, k).clamp(-7, 2),
                     x.index_select(1, k.clamp_max(2).slice(0, 0, 4)),
                     at::cat({k, n}),
                     k.to(at::kDouble) / 2};
    };
    replay::Step step(body);
    for (int run = 0; run < 4; ++run, n.random_(-1000, int64_t{1} << 45), x.normal_(0, 3)) {
      const Tensors& actual = step.run();
      for (size_t i = 0; const Tensor& expected : body()) EXPECT_TRUE(actual[i++].equal(expected)) << i;
    }
    EXPECT_EQ(step.report().replayed, 4);
    EXPECT_THAT(step.report().library_calls, testing::IsEmpty());
  }
}

TEST(Rules, LargeIntegersAreExactToo) {
  const Tensor n = at::tensor({1, 2}, at::kLong);
  const auto body = [&] { return Tensors{n + 1, n == n.flip(0), n.remainder(7)}; };
  replay::Step step(body);
  for (int run = 0; run < 12; ++run) {
    if (run == 3) n.add_(int64_t{1} << 60);
    const Tensors& actual = step.run();
    for (size_t i = 0; const Tensor& expected : body()) EXPECT_TRUE(actual[i++].equal(expected)) << run;
  }
  EXPECT_GT(step.report().replayed, 8);
}

TEST(Rules, GeluAndLayerNormalisation) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    for (const Shape& shape : {Shape{4, 3, 5}, {1, 1, 2}, {300, 2, 33}}) {
      const Tensor x = at::randn(shape, dtype).requires_grad_();
      const Tensor weight = at::randn({shape[1], shape[2]}, dtype).requires_grad_();
      const auto body = [&] {
        return with_gradients({at::gelu(3 * x), at::gelu(3 * x, "tanh"), at::layer_norm(x, {shape[2]}, {}, {}, 0.1),
                               at::layer_norm(x, weight.sizes(), weight, weight.exp(), 0.1),
                               at::layer_norm(x.detach(), {shape[2]}, weight[0], {}, 0.1)},
                              {x, weight});
      };
      expect_lowered(body, [&] { x.detach().normal_(); }, 10 * tolerance_for(dtype));
    }
  });
}

TEST(Rules, BatchNormalisation) {
  for_each_target_and_dtype([](at::ScalarType dtype) {
    for (const Shape& shape : {Shape{9, 3}, {5, 3, 2, 7}}) {
      const Tensor x = (2 + at::randn(shape, dtype)).requires_grad_();
      const Tensor weight = at::randn({3}, dtype).requires_grad_();
      const Tensor running = 1 + at::rand({2, 3}, dtype);
      const auto body = [&] {
        Tensors results = with_gradients({at::batch_norm(x, weight, weight.exp(), {}, {}, true, 0.3, 1e-3, false),
                                          at::batch_norm(x.exp(), {}, {}, {}, {}, true, 0.3, 1e-3, false)},
                                         {x, weight});
        results.push_back(at::batch_norm(x, weight, weight, running[0], running[1], false, 0.3, 1e-3, false));
        return results;
      };
      expect_lowered(body, [&] { x.detach().normal_(), running.add_(0.1); }, 10 * tolerance_for(dtype));
    }
  });
}

}  // namespace
}  // namespace credence::test
