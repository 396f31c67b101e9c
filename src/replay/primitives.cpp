#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <credence/core/error.h>
#include <credence/replay/primitives.h>
#include <torch/csrc/jit/frontend/tracer.h>

#include <cstring>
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
  simd::fold_kernel(real_type(x.scalar_type()), op, 1, 0, true)({.cols = x.numel()}, data.data(), false);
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

/// On a device a look is a wait, unless it becomes a guard in a generated kernel.
bool may_look_at(const Tensor& tensor) {
  const Recorder* recorder = Interception::recorder();
  return (tensor.is_cpu() || (recorder != nullptr && tensor.device() == recorder->home())) &&
         !torch::jit::tracer::isTracing();
}

bool all_true(const Tensor& condition, bool guard_if_false) {
  require(condition.scalar_type() == at::kBool, "holds: condition has dtype {}; it must be boolean",
          c10::toString(condition.scalar_type()));
  const Unrecorded unrecorded;
  if (Interposer* interposer = Interposition::interposer()) {
    if (!condition.is_cpu()) return interposer->branch(condition, guard_if_false);
    interposer->read_on_host(condition);
  }
  const bool is_flat = condition.is_cpu() && condition.is_non_overlapping_and_dense() && condition.numel() > 0;
  const bool answer =
      is_flat ? std::memchr(condition.const_data_ptr(), 0, condition.numel()) == nullptr : condition.all().item<bool>();
  Recorder* recorder = Interception::recorder();
  if (recorder != nullptr && (answer || guard_if_false)) recorder->branch(condition, answer);
  return answer;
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

bool holds(const Tensor& condition) { return all_true(condition, /*guard_if_false=*/true); }

bool is_done(const Tensor& condition) { return all_true(condition, /*guard_if_false=*/false); }

bool surely(const Tensor& condition) { return may_look_at(condition) && is_done(condition); }

bool surely_between(const Tensor& x, double low, double high) {
  if (!may_look_at(x)) return false;
  if (x.numel() == 0) return true;
  const Unrecorded unrecorded;
  if (Interposer* interposer = Interposition::interposer()) interposer->read_on_host(x);
  const auto [least, greatest] = extremes(x);
  if (!(least > low && greatest < high)) return false;
  if (Recorder* recorder = Interception::recorder()) recorder->assume_between(x, low, high);
  return true;
}

uint64_t draw_seed(const Generator& generator) {
  if (Interposer* interposer = Interposition::interposer()) interposer->give_up("it draws on the CPU");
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
