#include <ATen/ATen.h>
#include <c10/util/accumulate.h>
#include <credence/bijectors/reshape.h>
#include <credence/core/error.h>

#include <algorithm>
#include <numeric>

#include "bijectors/events.h"

namespace credence::bijectors {
namespace {

// The batch sizes are never read, so they stay free in a TorchScript trace.
Tensor reshaped(std::string_view name, const Tensor& x, const Shape& from, const Shape& to) {
  const int64_t rank = std::ssize(from);
  require(x.dim() >= rank && x.sizes().slice(x.dim() - rank) == at::IntArrayRef(from),
          "Reshape: {} has shape {}; it must end in {}", name, x.sizes(), from);
  const Tensor flat = rank == 0 ? x.unsqueeze(-1) : x.flatten(-rank);
  return to.empty() ? flat.squeeze(-1) : flat.unflatten(-1, to);
}

Tensor with_last_dims(std::string_view name, const Tensor& x, const Shape& order) {
  const int64_t batch_rank = x.dim() - std::ssize(order);
  require(batch_rank >= 0, "Transpose: {} has shape {}; it must have at least {} dimensions", name, x.sizes(),
          order.size());
  Shape dims(batch_rank);
  std::iota(dims.begin(), dims.end(), 0);
  for (const int64_t dim : order) dims.push_back(batch_rank + dim);
  return x.permute(dims);
}

}  // namespace

Reshape::Reshape(Shape event_shape_out, Shape event_shape_in)
    : PureTransform("Reshape", std::ssize(event_shape_in), std::ssize(event_shape_out)),
      out_(std::move(event_shape_out)),
      in_(std::move(event_shape_in)) {
  require(std::ranges::all_of(concatenate(out_, in_), [](int64_t size) { return size > 0; }) &&
              c10::multiply_integers(out_) == c10::multiply_integers(in_),
          "Reshape: event_shape_out is {} and event_shape_in is {}; they must have positive sizes and equal products",
          out_, in_);
}

Tensor Reshape::forward(const Tensor& x) const { return reshaped("x", x, in_, out_); }

Tensor Reshape::inverse(const Tensor& y) const { return reshaped("y", y, out_, in_); }

Mapped Reshape::forward_and_log_det(const Tensor& x) const {
  return {forward(x), events::zero_per_event(x, input_rank())};
}

Mapped Reshape::inverse_and_log_det(const Tensor& y) const {
  return {inverse(y), events::zero_per_event(y, output_rank())};
}

Transpose::Transpose(Shape permutation)
    : PureTransform("Transpose", std::ssize(permutation), std::ssize(permutation)),
      permutation_(std::move(permutation)) {
  for (int64_t dim = 0; dim < input_rank(); ++dim) {
    const auto place = std::ranges::find(permutation_, dim);
    require(place != permutation_.end(), "Transpose: permutation is {}; it must hold each of 0 to {} once",
            permutation_, input_rank() - 1);
    undoing_.push_back(place - permutation_.begin());
  }
}

Tensor Transpose::forward(const Tensor& x) const { return with_last_dims("x", x, permutation_); }

Tensor Transpose::inverse(const Tensor& y) const { return with_last_dims("y", y, undoing_); }

Mapped Transpose::forward_and_log_det(const Tensor& x) const {
  return {forward(x), events::zero_per_event(x, input_rank())};
}

Mapped Transpose::inverse_and_log_det(const Tensor& y) const {
  return {inverse(y), events::zero_per_event(y, output_rank())};
}

}  // namespace credence::bijectors
