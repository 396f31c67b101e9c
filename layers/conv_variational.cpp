#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/layers/conv_variational.h>

#include <algorithm>

namespace credence::layers {
namespace {

/// The options for each spatial dimension.
struct ConvGeometry {
  ConvGeometry(const ConvVariationalOptions& options, int64_t dimensions) {
    const auto each = [&](const char* name, const SpatialSizes& given, int64_t least) {
      const Shape& sizes = given.sizes;
      require(sizes.size() == 1 || std::ssize(sizes) == dimensions,
              "ConvVariational: {} is {}; it must be one number, or one for each of {} spatial dimensions", name, sizes,
              dimensions);
      require(std::ranges::min(sizes) >= least, "ConvVariational: {} is {}; it must be at least {}", name, sizes,
              least);
      return sizes.size() == 1 ? Shape(dimensions, sizes.front()) : sizes;
    };
    kernel = each("kernel_size", options.kernel_size(), 1);
    stride = each("stride", options.stride(), 1);
    padding = each("padding", options.padding(), 0);
    dilation = each("dilation", options.dilation(), 1);
  }

  /// `x` with the zeros that `padding` cannot give, as that is the same on both sides.
  Tensor fit_to(const Tensor& x, bool is_same) {
    Shape at_ends;  // before and after, from the last dimension back
    for (size_t i = kernel.size(); i-- > 0;) {
      const int64_t size = x.sizes()[i + 2];
      const int64_t reach = dilation[i] * (kernel[i] - 1) + 1;
      const int64_t zeros =
          is_same ? std::max<int64_t>((size - 1) / stride[i] * stride[i] + reach - size, 0) : 2 * padding[i];
      require(
          size > 0 && size + zeros >= reach,
          "ConvVariational: the input has shape {}; with its padding, dimension {} must be at least the kernel's {}",
          x.sizes(), i + 2, reach);
      padding[i] = zeros / 2;
      at_ends.insert(at_ends.end(), {0, zeros % 2});
    }
    return std::ranges::max(at_ends) > 0 ? at::constant_pad_nd(x, at_ends) : x;
  }

  Shape kernel, stride, padding, dilation;
};

}  // namespace

ConvVariationalImpl::ConvVariationalImpl(ConvVariationalOptions options) : options(std::move(options)) {
  ConvVariationalImpl::reset();
}

void ConvVariationalImpl::reset() {
  require(options.out_channels() > 0, "ConvVariational: out_channels is {}; it must be positive",
          options.out_channels());
  require(options.groups() > 0 && options.out_channels() % options.groups() == 0,
          "ConvVariational: groups is {}; it must be positive and divide out_channels, which is {}", options.groups(),
          options.out_channels());
  require(options.estimator() != Estimator::kLocalReparameterization,
          "ConvVariational: estimator is kLocalReparameterization, but a row's positions share their weights; use "
          "kFlipout or kReparameterization");
  const int64_t dimensions = options.dimensions().value_or(
      std::max({std::ssize(options.kernel_size().sizes), std::ssize(options.stride().sizes),
                std::ssize(options.padding().sizes), std::ssize(options.dilation().sizes)}));
  require(dimensions >= 1 && dimensions <= 3, "ConvVariational: dimensions is {}; it must be 1, 2 or 3", dimensions);
  std::ignore = ConvGeometry(options, dimensions);
  declare_weights("ConvVariational", options);
}

Tensor ConvVariationalImpl::forward(const Tensor& x) {
  const int64_t dimensions = options.dimensions().value_or(std::clamp<int64_t>(x.dim() - 2, 1, 3));
  if (x.dim() != dimensions + 2) {
    refuse("ConvVariational: the input has shape {}; it must be [rows, channels] and {} more dimensions", x.sizes(),
           options.dimensions() ? std::to_string(dimensions) : "1 to 3");
  }
  const int64_t channels = x.sizes()[1];
  require(channels > 0 && channels % options.groups() == 0,
          "ConvVariational: the input has shape {}; its channels must be a positive multiple of groups, which is {}",
          x.sizes(), options.groups());
  const Tensor input = x.is_floating_point() ? x : x.type_as(matrix());
  const int64_t window = c10::multiply_integers(ConvGeometry(options, dimensions).kernel);
  const int64_t inputs = channels / options.groups() * window;
  build_weights(inputs, options.out_channels(), input);
  require(inputs == input_count(),
          "ConvVariational: the input has shape {}, which gives each filter {} numbers; it was built for {}", x.sizes(),
          inputs, input_count());
  return draw_output(input, 1);
}

Tensor ConvVariationalImpl::apply_weights(const Tensor& x, const Tensor& weights) const {
  ConvGeometry geometry(options, x.dim() - 2);
  const Tensor padded = geometry.fit_to(x, options.padding().is_same);
  const int64_t copies = weights.sizes().front();
  const int64_t inputs = input_count();
  const Tensor kernel =
      weights.narrow(1, 0, inputs).mT().reshape(concatenate({copies * options.out_channels(), -1}, geometry.kernel));
  const Tensor bias = options.bias() ? weights.select(1, inputs).flatten() : Tensor();
  // The copies lie side by side as groups of channels, so that one call serves any number of them.
  const Tensor y = at::convolution(padded.unflatten(0, {copies, -1}).transpose(0, 1).flatten(1, 2), kernel, bias,
                                   geometry.stride, geometry.padding, geometry.dilation, /*transposed=*/false,
                                   Shape(geometry.kernel.size(), 0), copies * options.groups());
  return y.unflatten(1, {copies, -1}).transpose(0, 1).flatten(0, 1);
}

std::string ConvVariationalImpl::describe() const {
  return fmt::format("out_channels={}, kernel_size={}, stride={}, padding={}, dilation={}, groups={}, {}",
                     options.out_channels(), options.kernel_size().sizes, options.stride().sizes,
                     options.padding().is_same ? "kSame" : fmt::format("{}", options.padding().sizes),
                     options.dilation().sizes, options.groups(), describe_weights());
}

}  // namespace credence::layers
