#include "replay/device/digest.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "replay/record/interception.h"

namespace credence::replay {
namespace {

bool holds_reals(const Tensor& tensor) { return tensor.defined() && tensor.is_floating_point(); }
bool holds_one_real(const Tensor& tensor) { return holds_reals(tensor) && tensor.numel() == 1; }

}  // namespace

bool share_a_device(std::span<const Tensor> tensors) {
  const auto first = std::ranges::find_if(tensors, &Tensor::defined);
  return first != tensors.end() && !first->is_cpu() &&
         std::ranges::all_of(tensors, [&](const Tensor& t) { return !t.defined() || t.device() == first->device(); });
}

Tensor pack_digest(std::span<const Tensor> results, std::vector<Tensor> guards) {
  const Unrecorded unrecorded;
  const Tensor yes = at::ones({1}, std::ranges::find_if(results, &Tensor::defined)->options().dtype(at::kBool));
  for (Tensor& guard : guards) guard = guard.reshape(-1);
  std::vector<Tensor> reals;
  std::vector<Tensor> packed = {guards.empty() ? yes : at::cat(guards).all(0, /*keepdim=*/true), yes};
  for (const Tensor& result : results) {
    if (holds_reals(result)) reals.push_back(result.reshape(-1));
    if (holds_one_real(result)) packed.push_back(reals.back());
  }
  if (!reals.empty()) packed[1] = at::cat(reals).isfinite().all(0, /*keepdim=*/true);
  return at::cat(packed);
}

std::optional<Digest> read_digest(const Tensor& packed, std::span<const Tensor> results) {
  const Unrecorded unrecorded;
  const Tensor on_host = packed.cpu().to(at::kDouble);
  const auto* next = on_host.const_data_ptr<double>();
  if (*next++ == 0) return std::nullopt;
  Digest digest{.is_finite = *next++ != 0, .numbers = {}};
  for (const Tensor& result : results) digest.numbers.push_back(holds_one_real(result) ? *next++ : std::nan(""));
  return digest;
}

}  // namespace credence::replay
