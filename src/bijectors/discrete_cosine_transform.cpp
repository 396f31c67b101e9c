#include <ATen/ATen.h>
#include <credence/bijectors/discrete_cosine_transform.h>
#include <credence/core/error.h>

#include <numbers>

#include "bijectors/events.h"

namespace credence::bijectors {
namespace {

/// Up to this length the transform is a matrix product, which can be replayed. Beyond it an FFT saves d / log d.
constexpr int64_t kLongestCosineMatrix = 128;

Tensor cosine_transform(std::string_view name, const Tensor& x, bool is_type_2) {
  const int64_t size = math::vector_size("DiscreteCosineTransform", name, x);
  const Tensor k = at::arange(size, x.options().dtype(at::kDouble));
  const Tensor weights = ((k + 1).clamp_max(2) / size).sqrt();
  const Tensor angles = k * (std::numbers::pi / static_cast<double>(2 * size));
  if (size <= kLongestCosineMatrix) {
    const Tensor basis = (weights * at::cos((2 * k + 1).unsqueeze(1) * angles)).type_as(x);  // [n, k]
    return x.matmul(is_type_2 ? basis : basis.t());
  }
  // The cosine is the real part of exp(-i angle_k) exp(-2 pi i k n / (2 d)), a Fourier term of twice the length.
  const Tensor twiddles = at::polar(weights.type_as(x), -angles.type_as(x));
  return at::real(is_type_2 ? at::fft_rfft(x, 2 * size).slice(-1, 0, size) * twiddles
                            : at::fft_fft(x * twiddles, 2 * size).slice(-1, 0, size));
}

}  // namespace

DiscreteCosineTransform::DiscreteCosineTransform(int64_t dct_type)
    : PureTransform("DiscreteCosineTransform", 1, 1), is_type_2_(dct_type == 2) {
  require(dct_type == 2 || dct_type == 3, "DiscreteCosineTransform: dct_type is {}; it must be 2 or 3", dct_type);
}

Tensor DiscreteCosineTransform::forward(const Tensor& x) const { return cosine_transform("x", x, is_type_2_); }

Tensor DiscreteCosineTransform::inverse(const Tensor& y) const { return cosine_transform("y", y, !is_type_2_); }

Mapped DiscreteCosineTransform::forward_and_log_det(const Tensor& x) const {
  return {forward(x), events::zero_per_event(x, 1)};
}

Mapped DiscreteCosineTransform::inverse_and_log_det(const Tensor& y) const {
  return {inverse(y), events::zero_per_event(y, 1)};
}

}  // namespace credence::bijectors
