#pragma once

#include <credence/layers/variational.h>
#include <torch/enum.h>

namespace credence::layers {

/// One number for all spatial dimensions, or one for each.
struct SpatialSizes {
  /* implicit */ SpatialSizes(int64_t size) : sizes{size} {}
  /* implicit */ SpatialSizes(std::initializer_list<int64_t> each) : sizes(each) {}
  /* implicit */ SpatialSizes(Shape each) : sizes(std::move(each)) {}
  Shape sizes;
};

/// The number of zeros on both sides; torch::kValid, which is none; or torch::kSame, which is as many as give
/// ceil(size / stride) outputs, with an odd one at the end.
struct ConvPadding : SpatialSizes {
  using SpatialSizes::SpatialSizes;
  /* implicit */ ConvPadding(torch::enumtype::kValid /*none*/) : SpatialSizes(0) {}
  /* implicit */ ConvPadding(torch::enumtype::kSame /*same*/) : SpatialSizes(0), is_same(true) {}
  bool is_same = false;
};

struct ConvVariationalOptions : ChainedWeightOptions<ConvVariationalOptions> {
  ConvVariationalOptions(int64_t out_channels, SpatialSizes kernel_size)
      : out_channels_(out_channels), kernel_size_(std::move(kernel_size)) {}
  TORCH_ARG(int64_t, out_channels);
  TORCH_ARG(SpatialSizes, kernel_size);
  TORCH_ARG(SpatialSizes, stride) = 1;
  TORCH_ARG(ConvPadding, padding) = 0;
  TORCH_ARG(SpatialSizes, dilation) = 1;
  TORCH_ARG(int64_t, groups) = 1;
  /// The number of spatial dimensions, from 1 to 3. By default, as many as the input has.
  TORCH_ARG(std::optional<int64_t>, dimensions);
};

/// A convolution of [rows, channels, positions...] whose weights have a posterior. Without its bias, their matrix is
/// the transpose of a stock convolution's weight.flatten(1).
class ConvVariationalImpl : public BuiltIn<ConvVariationalImpl, VariationalLayer> {
 public:
  explicit ConvVariationalImpl(ConvVariationalOptions options);
  ConvVariationalImpl(int64_t out_channels, SpatialSizes kernel_size)
      : ConvVariationalImpl(ConvVariationalOptions(out_channels, std::move(kernel_size))) {}

  Tensor forward(const Tensor& x);
  [[nodiscard]] bool is_pure() const override { return BuiltIn::is_pure() && is_pure_prior(options.prior()); }
  void reset() override;
  [[nodiscard]] std::string describe() const override;

  ConvVariationalOptions options;

 private:
  [[nodiscard]] const WeightOptions& weight_options() const override { return options; }
  [[nodiscard]] Tensor apply_weights(const Tensor& x, const Tensor& weights) const override;
};
TORCH_MODULE(ConvVariational);

/// Makes a ConvVariational with a given number of spatial dimensions and estimator.
struct ConvVariationalMaker {
  ConvVariational operator()(ConvVariationalOptions options) const {
    return ConvVariational(options.dimensions(dimensions).estimator(estimator));
  }
  ConvVariational operator()(int64_t out_channels, SpatialSizes kernel_size) const {
    return (*this)(ConvVariationalOptions(out_channels, std::move(kernel_size)));
  }
  int64_t dimensions;
  Estimator estimator;
};

// TensorFlow Probability's names.
// NOLINTBEGIN(readability-identifier-naming): they read as layers
inline constexpr ConvVariationalMaker Convolution1DReparameterization{1, Estimator::kReparameterization};
inline constexpr ConvVariationalMaker Convolution2DReparameterization{2, Estimator::kReparameterization};
inline constexpr ConvVariationalMaker Convolution3DReparameterization{3, Estimator::kReparameterization};
inline constexpr ConvVariationalMaker Convolution1DFlipout{1, Estimator::kFlipout};
inline constexpr ConvVariationalMaker Convolution2DFlipout{2, Estimator::kFlipout};
inline constexpr ConvVariationalMaker Convolution3DFlipout{3, Estimator::kFlipout};
// NOLINTEND(readability-identifier-naming)

}  // namespace credence::layers
