#include "support/models.h"

namespace credence::test {
namespace {

using namespace layers;

using StockConvolution = std::function<Tensor(const Tensor& x, const Tensor& weight, const Tensor& bias)>;

/// Each of three copies of the rows equals the stock convolution with that copy's weights.
void expect_stock_convolution(ConvVariationalOptions options, const Shape& row, const Shape& weight_shape,
                              const StockConvolution& stock) {
  ConvVariational layer(options.initial_scale(0.5));
  const Tensor x = at::randn(concatenate({6}, row), at::kDouble);
  Pass pass(Pass::Purpose::kPredict, make_generator(1));
  pass.copies = 3;
  const Tensor y = layer(x);
  const Tensor drawn = layer->posterior().sample({3}, make_generator(1));
  for (int64_t copy = 0; copy < 3; ++copy) {
    const Tensor weight = (options.bias() ? drawn[copy].slice(0, 0, -1) : drawn[copy]).t().reshape(weight_shape);
    const Tensor expected = stock(x.narrow(0, 2 * copy, 2), weight, options.bias() ? drawn[copy][-1] : Tensor());
    EXPECT_TRUE(close(y.narrow(0, 2 * copy, 2), expected)) << *layer;
  }
}

TEST(Convolution, EqualsTheStockOneWithTheDrawnWeights) {
  using Options = ConvVariationalOptions;
  using T = const Tensor&;
  expect_stock_convolution(Options(4, 3).stride(2).padding(1).dilation(2), {3, 11}, {4, 3, 3},
                           [](T x, T w, T b) { return at::conv1d(x, w, b, 2, 1, 2); });
  expect_stock_convolution(Options(6, {3, 2}).stride({1, 2}).padding({2, 0}).groups(2), {4, 5, 6}, {6, 2, 3, 2},
                           [](T x, T w, T b) { return at::conv2d(x, w, b, {1, 2}, {2, 0}, 1, 2); });
  expect_stock_convolution(Options(2, 2).bias(false).padding(torch::kValid), {3, 3, 4, 5}, {2, 3, 2, 2, 2},
                           [](T x, T w, T b) { return at::conv3d(x, w, b); });
  expect_stock_convolution(Options(2, 3).padding(torch::kSame).dilation({1, 2}), {1, 5, 6}, {2, 1, 3, 3},
                           [](T x, T w, T b) { return at::conv2d(x, w, b, 1, "same", {1, 2}); });
  // With a stride of 2, five positions need a zero at each end, and six need one at the far end.
  expect_stock_convolution(Options(2, 3).padding(torch::kSame).stride(2), {1, 5, 6}, {2, 1, 3, 3},
                           [](T x, T w, T b) { return at::conv2d(at::constant_pad_nd(x, {0, 1, 1, 1}), w, b, 2); });
}

TEST(Convolution, RefusesBadOptionsAndInputs) {
  using Options = ConvVariationalOptions;
  const Tensor x = at::ones({2, 3, 4, 4});
  const auto refuses = [&](const Options& options, std::initializer_list<std::string> parts) {
    return throws([&] { ConvVariational{options}(x); }, parts);
  };
  EXPECT_TRUE(refuses(Options(0, 3), {"out_channels is 0"}));
  EXPECT_TRUE(refuses(Options(2, {3, 0}), {"kernel_size is [3, 0]", "at least 1"}));
  EXPECT_TRUE(refuses(Options(2, {3, 3, 3}), {"kernel_size is [3, 3, 3]", "2 spatial"}));
  EXPECT_TRUE(refuses(Options(2, 3).padding(-1), {"padding is [-1]"}));
  EXPECT_TRUE(refuses(Options(3, 3).groups(2), {"groups is 2", "out_channels"}));
  EXPECT_TRUE(refuses(Options(2, 3).groups(2), {"[2, 3, 4, 4]", "multiple of groups"}));
  EXPECT_TRUE(refuses(Options(2, 5), {"[2, 3, 4, 4]", "the kernel's 5"}));
  EXPECT_TRUE(refuses(Options(2, 3).estimator(Estimator::kLocalReparameterization), {"kFlipout"}));
  EXPECT_TRUE(throws([&] { Convolution1DFlipout(2, 3)(x); }, {"[2, 3, 4, 4]", "and 1 more"}));
  ConvVariational layer(2, 3);
  layer(x);
  EXPECT_TRUE(throws([&] { layer(x.narrow(1, 0, 2)); }, {"18 numbers", "built for 27"}));
}

}  // namespace
}  // namespace credence::test
