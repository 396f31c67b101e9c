#include <ATen/ATen.h>
#include <credence/bijectors/blockwise.h>
#include <credence/core/error.h>
#include <credence/math/functions.h>

#include <algorithm>
#include <numeric>

#include "bijectors/events.h"
#include "bijectors/parts.h"

namespace credence::bijectors {
namespace {

using Pieces = std::vector<Tensor>;

Pieces blocks_of(std::string_view name, const Tensor& x, const Shape& sizes) {
  require(x.dim() > 0 && x.sizes().back() == std::reduce(sizes.begin(), sizes.end()),
          "Blockwise: {} has shape {}; its last size must be the sum of {}", name, x.sizes(), sizes);
  return x.split_with_sizes(sizes, -1);
}

Pieces slices_of(std::string_view name, const Tensor& x, int64_t rank, int64_t count) {
  require(x.dim() >= rank && x.sizes()[x.dim() - rank] == count,
          "Stack: {} has shape {}; dimension {} must have size {}, the number of parts", name, x.sizes(), -rank, count);
  return x.unbind(-rank);
}

// A part's parameters may have widened the batch of its piece.
Tensor join_blocks(Pieces blocks) {
  Pieces corners;
  for (const Tensor& block : blocks) corners.push_back(events::zero_per_event(block, 1));
  const Tensor batch = at::broadcast_tensors(corners).front();
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (corners[i].sizes() != batch.sizes()) blocks[i] = blocks[i] + batch.unsqueeze(-1);
  }
  return at::cat(blocks, -1);
}

Tensor join_slices(const Pieces& slices, int64_t rank) { return at::stack(at::broadcast_tensors(slices), -rank); }

Pieces map_pieces(const std::vector<Bijector>& parts, Tensor (Bijector::*map)(const Tensor&) const, Pieces pieces) {
  for (size_t i = 0; i < parts.size(); ++i) pieces[i] = (parts[i].*map)(pieces[i]);
  return pieces;
}

/// The mapped pieces and their total log-determinant, in which each piece of x is an event of at least `rank`.
std::pair<Pieces, Tensor> map_pieces(const std::vector<Bijector>& parts, Mapped (Bijector::*map)(const Tensor&) const,
                                     Pieces pieces, int64_t rank) {
  Tensor total;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto [value, own_log_det] = (parts[i].*map)(pieces[i]);
    const Tensor log_det = math::sum_last(own_log_det, std::max<int64_t>(rank - parts[i].input_rank(), 0));
    pieces[i] = value;
    total = total.defined() ? total + log_det : log_det;
  }
  return {std::move(pieces), total};
}

}  // namespace

Blockwise::Blockwise(std::vector<Bijector> parts, Shape block_sizes)
    : parts_(std::move(parts)), input_sizes_(std::move(block_sizes)), output_sizes_(input_sizes_) {
  require(!parts_.empty(), "Blockwise: parts is empty; it needs at least one bijector");
  require(input_sizes_.size() == parts_.size() && std::ranges::min(input_sizes_) > 0,
          "Blockwise: block_sizes is {}; it must have a positive size for each of the {} parts", input_sizes_,
          parts_.size());
  const at::NoGradGuard no_grad;
  for (size_t i = 0; i < parts_.size(); ++i) {
    parts::require_of_vectors("Blockwise", parts_[i]);
    if (parts_[i].input_rank() == 0) continue;
    const std::vector<Tensor> own = parts_[i].parameters();
    const at::TensorOptions options = own.empty() ? at::dtype(at::kDouble) : own.front().options();
    output_sizes_[i] = parts_[i].forward(at::zeros({input_sizes_[i]}, options)).sizes().back();
  }
}

std::string Blockwise::name() const { return parts::name("Blockwise", parts_); }

Tensor Blockwise::forward(const Tensor& x) const {
  return join_blocks(map_pieces(parts_, &Bijector::forward, blocks_of("x", x, input_sizes_)));
}

Tensor Blockwise::inverse(const Tensor& y) const {
  return join_blocks(map_pieces(parts_, &Bijector::inverse, blocks_of("y", y, output_sizes_)));
}

Mapped Blockwise::forward_and_log_det(const Tensor& x) const {
  const auto [blocks, log_det] = map_pieces(parts_, &Bijector::forward_and_log_det, blocks_of("x", x, input_sizes_), 1);
  return {join_blocks(blocks), log_det};
}

Mapped Blockwise::inverse_and_log_det(const Tensor& y) const {
  const auto [blocks, log_det] =
      map_pieces(parts_, &Bijector::inverse_and_log_det, blocks_of("y", y, output_sizes_), 1);
  return {join_blocks(blocks), log_det};
}

std::vector<Tensor> Blockwise::parameters() const { return parts::parameters(parts_); }

bool Blockwise::is_pure() const { return std::ranges::all_of(parts_, &Bijector::is_pure); }

Stack::Stack(std::vector<Bijector> parts) : parts_(std::move(parts)) {
  require(!parts_.empty(), "Stack: parts is empty; it needs at least one bijector");
  for (const Bijector& part : parts_) {
    if (part.input_rank() + 1 == input_rank() && part.output_rank() + 1 == output_rank()) continue;
    refuse("Stack: {} maps {} dimensions to {}; it must have the ranks of {}", part.name(), part.input_rank(),
           part.output_rank(), parts_.front().name());
  }
}

std::string Stack::name() const { return parts::name("Stack", parts_); }

Tensor Stack::forward(const Tensor& x) const {
  const Pieces slices = slices_of("x", x, input_rank(), std::ssize(parts_));
  return join_slices(map_pieces(parts_, &Bijector::forward, slices), output_rank());
}

Tensor Stack::inverse(const Tensor& y) const {
  const Pieces slices = slices_of("y", y, output_rank(), std::ssize(parts_));
  return join_slices(map_pieces(parts_, &Bijector::inverse, slices), input_rank());
}

Mapped Stack::forward_and_log_det(const Tensor& x) const {
  const auto [slices, log_det] =
      map_pieces(parts_, &Bijector::forward_and_log_det, slices_of("x", x, input_rank(), std::ssize(parts_)), 0);
  return {join_slices(slices, output_rank()), log_det};
}

Mapped Stack::inverse_and_log_det(const Tensor& y) const {
  const auto [slices, log_det] =
      map_pieces(parts_, &Bijector::inverse_and_log_det, slices_of("y", y, output_rank(), std::ssize(parts_)), 0);
  return {join_slices(slices, input_rank()), log_det};
}

std::vector<Tensor> Stack::parameters() const { return parts::parameters(parts_); }

bool Stack::is_pure() const { return std::ranges::all_of(parts_, &Bijector::is_pure); }

}  // namespace credence::bijectors
