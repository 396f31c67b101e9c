#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/kernels/stationary.h>
#include <credence/layers/random_fourier_features.h>

#include <cmath>

namespace credence::layers {

RandomFourierFeaturesImpl::RandomFourierFeaturesImpl(RandomFourierFeaturesOptions given) : options(std::move(given)) {
  require(options.count() > 0, "RandomFourierFeatures: count is {}; it must be positive", options.count());
  if (options.kernel() == nullptr) options.kernel(kernels::SquaredExponential());
  RandomFourierFeaturesImpl::reset();
}

void RandomFourierFeaturesImpl::reset() {
  options.kernel(adopt<kernels::Kernel>("kernel", options.kernel()));
  noise = register_buffer("noise", at::empty({0}));
}

Tensor RandomFourierFeaturesImpl::forward(const Tensor& x) {
  require(x.dim() >= 2, "RandomFourierFeatures: the input has shape {}; it must be [rows, columns]", x.sizes());
  const Tensor input = as_real(x);
  kernels::Kernel& kernel = *options.kernel();
  const int64_t width = kernel.noise_width(x.sizes().back());
  if (noise.dim() != 2) {
    const c10::InferenceMode trainable_tensors(false);
    const at::NoGradGuard no_grad;
    kernel.build(input.flatten(0, -2), 1);
    noise.set_data(at::randn({options.count(), width}, make_generator(seed_), at::kDouble).to(input.options()));
  }
  require(noise.sizes().back() == width,
          "RandomFourierFeatures: the input has shape {}; it must have as many columns as when the layer was built",
          x.sizes());
  return kernel.features(input, noise) * (1 / std::sqrt(noise.sizes().front()));
}

std::string RandomFourierFeaturesImpl::describe() const { return fmt::format("count={}", options.count()); }

}  // namespace credence::layers
