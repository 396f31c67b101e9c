#include "training/device_adam.h"

#include <c10/core/DeviceGuard.h>

#include <bit>
#include <mutex>
#include <unordered_map>

#include "replay/device/kernel_module.h"

namespace credence {
namespace {

using replay::KernelModule;

constexpr std::string_view kAdamSource = R"(
struct Argument {
  double beta1, beta2, epsilon, step_size, variance_scale, weight_decay, shrink;
  struct { void *parameter, *mean, *variance, *gradient; } arrays[64];
  long long counts[64], block_ends[64];
};

template <class T>
__device__ __forceinline__ void adam(const Argument& given) {
  int tensor = 0;
  while (blockIdx.x >= given.block_ends[tensor]) ++tensor;
  const long long i = (blockIdx.x - (tensor == 0 ? 0 : given.block_ends[tensor - 1])) * blockDim.x + threadIdx.x;
  if (i >= given.counts[tensor]) return;
  T& parameter = ((T*)given.arrays[tensor].parameter)[i];
  T& mean = ((T*)given.arrays[tensor].mean)[i];
  T& variance = ((T*)given.arrays[tensor].variance)[i];
  const T p = parameter, g = ((T*)given.arrays[tensor].gradient)[i] + T(given.weight_decay) * p;
  const T m = T(given.beta1) * mean + T(1 - given.beta1) * g;
  const T v = T(given.beta2) * variance + T(1 - given.beta2) * g * g;
  mean = m, variance = v;
  parameter = T(given.shrink) * p - T(given.step_size) * (m / (sqrt(v) * T(given.variance_scale) + T(given.epsilon)));
}
)";

/// Kernel 0 is for float32, and 1 for float64. Null if they cannot be had.
const KernelModule* adam_kernels(at::Device device) {
  static std::mutex mutex;
  // Never freed, since the device's runtime may have ended by the time that statics do.
  static auto& modules = *new std::unordered_map<at::Device, std::unique_ptr<KernelModule>>;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = modules.try_emplace(device);
  if (const auto compile = KernelModule::compiler(device.type()).compile; is_new && compile != nullptr) {
    const std::array<KernelModule::Source, 2> kernels{
        {{"Argument", "adam<float>(given);"}, {"Argument", "adam<double>(given);"}}};
    try {
      entry->second = compile(kAdamSource, kernels, device);
    } catch (const c10::Error& error) {
      TORCH_WARN("Credence cannot compile kernels for ", device,
                 ", and uses LibTorch's: ", error.what_without_backtrace());
    }
  }
  return entry->second.get();
}

}  // namespace

bool DeviceAdam::runs_on(at::Device device) { return adam_kernels(device) != nullptr; }

void DeviceAdam::add(const Tensor& parameter, const simd::AdamStep& step, const simd::AdamArrays& arrays) {
  using Bits = std::array<uint64_t, 7>;
  if (parameter.numel() == 0) return;
  if (argument_ && (tensors_ == kMostTensors || parameter.device() != device_ || parameter.scalar_type() != dtype_ ||
                    std::bit_cast<Bits>(argument_->step) != std::bit_cast<Bits>(step))) {
    finish();
  }
  Argument& argument = argument_ ? *argument_ : argument_.emplace(Argument{step, {}, {}, {}});
  device_ = parameter.device();
  dtype_ = parameter.scalar_type();
  argument.arrays[tensors_] = arrays;
  argument.counts[tensors_] = parameter.numel();
  argument.block_ends[tensors_] = (tensors_ == 0 ? 0 : argument.block_ends[tensors_ - 1]) +
                                  ((parameter.numel() + KernelModule::kThreads - 1) / KernelModule::kThreads);
  ++tensors_;
}

void DeviceAdam::finish() {
  if (!argument_) return;
  const c10::DeviceGuard on_device(device_);
  adam_kernels(device_)->launch(dtype_ == at::kFloat ? 0 : 1, argument_->block_ends[tensors_ - 1],
                                std::as_bytes(std::span(&*argument_, 1)));
  argument_.reset();
  tensors_ = 0;
}

}  // namespace credence
