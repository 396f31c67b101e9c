#include "distributions/in_batches.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/forward_grad.h>

#include <algorithm>

#include "core/batcher.h"
#include "core/huge_pages.h"
#include "replay/record/interception.h"

namespace credence::dist {
namespace {

constexpr int64_t kElementsInBatch = 1 << 18;
constexpr int64_t kElementsWorthRecording = 1 << 19;
constexpr int64_t kFewestBatches = 8;

Shape members_of(const Family& family, const Tensor& value) {
  if (!value.defined()) return family.batch_shape();
  return at::infer_size(family.batch_shape(), value.sizes().slice(0, value.dim() - family.event_shape().size()));
}

}  // namespace

std::optional<Distribution> try_map_batch(const Family& family, const BatchMap& map) {
  try {
    return family.map_batch(map);
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

bool can_be_split(const Family& family) {
  return try_map_batch(family, [](const Tensor& tensor) { return tensor; }).has_value();
}

std::vector<Tensor> batch_tensors(const Distribution& distribution) {
  std::vector<Tensor> tensors;
  std::ignore = distribution.map_batch([&](const Tensor& tensor) { return tensors.emplace_back(tensor); });
  return tensors;
}

Tensor unchecked_log_prob(const Distribution& distribution, const Tensor& value) {
  return distribution.family().summed_log_density(value, 0);
}

bool suits_batches(const Family& family, const Tensor& value, int64_t cost) {
  const Shape members = members_of(family, value);
  if (members.empty() || c10::multiply_integers(members) * cost < kElementsWorthRecording) return false;
  const bool needs_gradient = family.requires_grad() || (value.defined() && value.requires_grad());
  return std::ranges::max(members) >= kFewestBatches && !(at::GradMode::is_enabled() && needs_gradient) &&
         family.is_pure() && std::ranges::all_of(family.parameters(), &Tensor::is_cpu) &&
         (!value.defined() || value.is_cpu()) && !replay::is_observed() && !Batcher::is_running() &&
         torch::autograd::ForwardADLevel::try_get_by_idx(0) == nullptr &&
         (family.batch_shape().empty() || can_be_split(family));
}

Tensor in_batches(const Distribution& distribution, const Tensor& value, int64_t cost, const Method& method) {
  const c10::InferenceMode recordable(false);
  const at::NoGradGuard no_grad;
  const Shape members = members_of(distribution.family(), value);
  const int64_t axis = std::ranges::max_element(members) - members.begin();
  const int64_t rows = members[axis];

  // The axis as each tensor counts it. One that lacks it, or is only expanded along it, is shared by all parts.
  const int64_t own_axis = axis - std::ssize(members) + std::ssize(distribution.batch_shape());
  const int64_t value_axis =
      value.defined() ? axis - std::ssize(members) + value.dim() - std::ssize(distribution.event_shape()) : -1;
  const bool splits_own = own_axis >= 0 && distribution.batch_shape()[own_axis] == rows;
  const bool splits_value = value_axis >= 0 && value.size(value_axis) == rows;
  const std::vector<Tensor> own = splits_own ? batch_tensors(distribution) : std::vector<Tensor>();
  const auto is_shared = [&](size_t i) { return own[i].stride(own_axis) == 0 && (i > 0 || splits_value); };
  TensorGroup data;
  for (size_t i = 0; i < own.size(); ++i) {
    if (!is_shared(i)) data.push_back(own[i].movedim(own_axis, 0));
  }
  if (splits_value) data.push_back(value.movedim(value_axis, 0));

  const auto compute = [&](const TensorGroup& parts) -> TensorGroup {
    size_t index = 0;
    auto next = parts.begin();
    const auto part_of = [&](const Tensor& /*whole*/) {
      const size_t i = index++;
      return is_shared(i) ? own[i].narrow(own_axis, 0, parts.rows()) : (next++)->movedim(0, own_axis);
    };
    return method(splits_own ? distribution.map_batch(part_of) : distribution,
                  splits_value ? parts.back().movedim(0, value_axis) : value);
  };
  Batcher batcher(compute, axis, at::kCPU, /*may_replay=*/true);
  const Tensor first = batcher.run_eagerly(data.narrow(0, 1)).front();
  Shape shape = first.sizes().vec();
  shape[axis] = rows;
  const Tensor result = empty_on_huge_pages(shape, first.options());
  const int64_t fitting = kElementsInBatch / (c10::multiply_integers(members) / rows * cost);
  batcher.run(data, result, std::clamp<int64_t>(fitting, 1, rows / kFewestBatches));
  return result;
}

}  // namespace credence::dist
