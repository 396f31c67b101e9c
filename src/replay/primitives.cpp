#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <credence/core/error.h>
#include <credence/replay/primitives.h>
#include <torch/csrc/jit/frontend/tracer.h>

#include <mutex>

#include "replay/noise.h"
#include "replay/record/interception.h"
#include "replay/record/recorder.h"

namespace credence::replay {

namespace {

template <class T>
double fold_flat(simd::Fold op, const Tensor& x) {
  T result = 0;
  const std::array<void*, 2> data = {&result, x.data_ptr()};
  simd::fold_kernel(real_type(x.scalar_type()), op, 1, false, true)({.cols = x.numel()}, data.data(), false);
  return result;
}

/// Both are NaN if any element is.
std::pair<double, double> extremes(const Tensor& x) {
  if (!x.is_cpu() || !is_real(x.scalar_type()) || !x.is_non_overlapping_and_dense() || x.is_neg()) {
    const auto [least, greatest] = x.aminmax();
    return {least.item<double>(), greatest.item<double>()};
  }
  const auto fold = x.scalar_type() == at::kFloat ? fold_flat<float> : fold_flat<double>;
  return {fold(simd::Fold::kMin, x), fold(simd::Fold::kMax, x)};
}

bool has_noise_kernel(const Tensor& like) { return like.is_cpu() && is_real(like.scalar_type()) && like.numel() > 0; }

Tensor noise_like(const Tensor& like, const Generator& generator, bool uniform) {
  const Unrecorded unrecorded;
  Tensor noise = at::empty(like.sizes(), at::dtype(like.dtype()));
  if (Recorder* recorder = Interception::recorder()) recorder->noise(noise, resolve(generator), uniform);
  fill_noise(like.scalar_type(), noise.data_ptr(), noise.numel(), uniform, generator);
  return noise;
}

}  // namespace

bool holds(const Tensor& condition) {
  require(condition.scalar_type() == at::kBool, "holds: condition has dtype {}; it must be boolean",
          c10::toString(condition.scalar_type()));
  const Unrecorded unrecorded;
  const bool answer = (condition.numel() == 1 ? condition : condition.all()).item<bool>();
  if (Recorder* recorder = Interception::recorder()) recorder->branch(condition, answer);
  return answer;
}

bool all_between(const Tensor& x, double low, double high) {
  const Unrecorded unrecorded;
  if (x.numel() == 0) return true;
  const auto [least, greatest] = extremes(x);
  const bool answer = least > low && greatest < high;
  if (Recorder* recorder = Interception::recorder()) recorder->branch_on_range(x, low, high, answer);
  return answer;
}

uint64_t draw_seed(const Generator& generator) {
  const at::Generator source = resolve(generator);
  if (!source.device().is_cpu()) {
    const Unrecorded unrecorded;
    return at::empty({}, at::dtype(at::kLong).device(source.device())).random_(source).item<int64_t>();
  }
  auto* state = source.get<at::CPUGeneratorImpl>();
  const std::scoped_lock lock(state->mutex_);
  return state->random64();
}

Tensor normal_like(const Tensor& like, const Generator& generator) {
  if (torch::jit::tracer::isTracing()) return at::randn_like(like, at::MemoryFormat::Contiguous);
  return has_noise_kernel(like) ? noise_like(like, generator, false)
                                : at::randn(like.sizes(), generator, like.options());
}

Tensor uniform_like(const Tensor& like, const Generator& generator) {
  const bool is_traced = torch::jit::tracer::isTracing();
  if (!is_traced && has_noise_kernel(like)) return noise_like(like, generator, true);
  const Tensor noise =
      is_traced ? at::rand_like(like, at::MemoryFormat::Contiguous) : at::rand(like.sizes(), generator, like.options());
  return noise.clamp_min(like.scalar_type() == at::kDouble ? 0x1p-54 : 0x1p-25);
}

}  // namespace credence::replay
