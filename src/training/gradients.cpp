#include "training/gradients.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <atomic>
#include <ranges>

#include "replay/device/digest.h"
#include "replay/graph/graph.h"
#include "training/element_shares.h"

namespace credence {
namespace {

bool all_are_finite(std::span<const Tensor> contiguous) {
  constexpr int64_t kElementsPerThread = 32768;
  struct Array {
    simd::Type type;
    const char* data;
  };
  std::atomic<bool> is_good = true;
  const auto check = [&](const Array& array, int64_t begin, int64_t end) {
    const int64_t width = array.type == simd::Type::kFloat ? 4 : 8;
    if (!simd::all_finite(array.type, array.data + (begin * width), end - begin)) is_good = false;
  };
  ElementShares<Array, decltype(check)> shares(kElementsPerThread, check);
  for (const Tensor& t : contiguous) {
    if (!t.defined()) continue;
    if (const at::ScalarType dtype = t.scalar_type(); t.is_cpu() && replay::is_real(dtype)) {
      shares.add({replay::real_type(dtype), first_element(t)}, t.numel());
    } else if (!t.isfinite().all().item<bool>()) {
      return false;
    }
  }
  shares.finish();
  return is_good;
}

}  // namespace

std::vector<Tensor> gradients_of(const Tensor& loss, const std::vector<Tensor>& parameters) {
  require(loss.requires_grad() && !parameters.empty(),
          "the loss depends on no trainable parameter; every layer is frozen, or has none");
  std::vector<Tensor> gradients = torch::autograd::grad({loss}, parameters, {}, /*retain_graph=*/false,
                                                        /*create_graph=*/false, /*allow_unused=*/true);
  require(std::ranges::any_of(gradients, &Tensor::defined),
          "the loss depends on none of the optimizer's parameters; make it from this model's parameters()");
  for (Tensor& gradient : gradients) {
    if (gradient.defined()) gradient = gradient.to_dense();
  }
  return gradients;
}

void clip(std::vector<Tensor>& gradients, std::optional<double> value, std::optional<double> norm) {
  auto defined = gradients | std::views::filter(&Tensor::defined);
  if (value) {
    for (Tensor& g : defined)
      g = at::where(g.abs() < std::numeric_limits<double>::infinity(), g.clamp(-*value, *value), g);
  }
  if (!norm) return;
  Tensor squares;  // in float64, where a float32 gradient's square cannot overflow
  for (const Tensor& g : defined) {
    const Tensor own = g.to(at::kDouble).square().sum();
    squares = squares.defined() ? squares + own : own;
  }
  const Tensor factor = at::where(squares > *norm * *norm, squares.rsqrt() * *norm, 1);
  for (Tensor& g : defined) g = g * factor.to(g.scalar_type());
}

bool is_finite(const Tensor& contiguous) { return all_are_finite({&contiguous, 1}); }

bool are_finite(std::span<const Tensor> tensors) {
  if (replay::share_a_device(tensors)) return replay::read_digest(replay::pack_digest(tensors), tensors)->is_finite;
  return std::ranges::all_of(tensors, [](const Tensor& t) { return !t.defined() || is_finite(t.contiguous()); });
}

bool run_finite(replay::Step& step, std::span<const Tensor>& results) {
  const auto gave_finite = [&] {
    const replay::Digest* digest = step.digest();
    return digest != nullptr ? digest->is_finite : all_are_finite(results);
  };
  results = step.run();
  if (gave_finite()) return true;
  results = step.redo_eagerly();
  return gave_finite();
}

}  // namespace credence
