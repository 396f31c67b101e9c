#include "training/team_share.h"

#include <ATen/ATen.h>
#include <credence/layers/pass.h>
#include <credence/replay/primitives.h>

#include "model/data.h"

namespace credence {

BatchShare::BatchShare(const Batch& whole, int rank, int ranks, at::Generator generator)
    : generator_(std::move(generator)),
      all_rows_(whole.x.rows()),
      rows_(std::min(all_rows_, std::max<int64_t>((all_rows_ + ranks - 1) / ranks, 2))),
      start_(std::min(all_rows_ * rank / ranks, all_rows_ - rows_)),
      batch_(map_tensors(whole, [this](const Tensor& all) { return all.narrow(0, start_, rows_); })) {
  if (rows_ * ranks == all_rows_) return;
  const at::Device device = (batch_.weights.defined() ? batch_.weights : batch_.x.front()).device();
  const Tensor row = at::arange(start_, start_ + rows_, at::dtype(at::kLong).device(device));
  const Tensor is_own = (row >= all_rows_ * rank / ranks).logical_and(row < all_rows_ * (rank + 1) / ranks);
  const Tensor weights = is_own.to(at::kDouble) * (static_cast<double>(rows_ * ranks) / static_cast<double>(all_rows_));
  batch_.weights = batch_.weights.defined() ? batch_.weights * weights : weights;
}

Tensor BatchShare::draw(Kind kind, const Tensor& like) {
  if (kind == Kind::kOther) return like;
  const auto noise_like = kind == Kind::kNormal ? replay::normal_like : replay::uniform_like;
  const Pass& pass = Pass::current();
  const int64_t copies = pass.copies * pass.repeats;
  // The rows come first, perhaps with positions folded in, or else after a distribution's sample dimensions.
  for (int64_t dim = 0; dim < like.dim() && like.numel() > 0 && pass.is_loss(); ++dim) {
    const int64_t size = like.size(dim);
    if (dim == 0 ? size % (copies * rows_) != 0 : size != copies * rows_ || pass.is_drawing_epistemic()) continue;
    Shape shape = like.sizes().vec();
    shape[dim] = size / rows_ * all_rows_;
    const Tensor all = noise_like(at::zeros({}, like.options()).expand(shape), generator_);
    return all.unflatten(dim, {copies, all_rows_, -1}).narrow(dim + 1, start_, rows_).reshape(like.sizes());
  }
  return noise_like(like, generator_);
}

}  // namespace credence
