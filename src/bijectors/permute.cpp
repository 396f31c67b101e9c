#include <ATen/ATen.h>
#include <credence/bijectors/permute.h>
#include <credence/core/error.h>
#include <credence/replay/primitives.h>

#include "bijectors/events.h"

namespace credence::bijectors {
namespace {

Tensor reordered(std::string_view name, const Tensor& x, const Tensor& order) {
  require(x.dim() > 0 && x.sizes().back() == order.numel(),
          "Permute: {} has shape {}; its last size must be {}, the length of the permutation", name, x.sizes(),
          order.numel());
  return x.index_select(-1, order.device() == x.device() ? order : order.to(x.device()));
}

}  // namespace

Permute::Permute(const Tensor& permutation, Validate validate)
    : PureTransform("Permute", 1, 1), permutation_(permutation) {
  require(permutation.defined() && permutation.dim() == 1 && permutation.scalar_type() == at::kLong,
          "Permute: permutation must be a vector of int64");
  const int64_t size = permutation.numel();
  if (validate == Validate::kNo) return;
  if (replay::holds(std::get<0>(permutation.sort()) == at::arange(size, permutation.options()))) return;
  const Tensor shown = permutation.cpu().contiguous();
  refuse("Permute: permutation is {}; it must hold each of 0 to {} once",
         at::IntArrayRef(shown.const_data_ptr<int64_t>(), size), size - 1);
}

Permute::Permute(const std::vector<int64_t>& permutation) : Permute(at::tensor(permutation, at::kLong)) {}

Tensor Permute::forward(const Tensor& x) const { return reordered("x", x, permutation_); }

Tensor Permute::inverse(const Tensor& y) const { return reordered("y", y, permutation_.argsort()); }

Mapped Permute::forward_and_log_det(const Tensor& x) const { return {forward(x), events::zero_per_event(x, 1)}; }

Mapped Permute::inverse_and_log_det(const Tensor& y) const { return {inverse(y), events::zero_per_event(y, 1)}; }

}  // namespace credence::bijectors
