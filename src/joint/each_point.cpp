#include "joint/each_point.h"

#include <ATen/ATen.h>
#include <credence/replay/step.h>

#include <cstring>

#include "joint/walk.h"

namespace credence {
namespace {

/// Fewer would not repay a recording.
constexpr int64_t kLeastPointsToReplay = 24;

/// Both are contiguous. A copy through ATen would cost more than a small model's whole replay.
void copy_slice(const Tensor& rows, int64_t row, const Tensor& one, bool into_rows) {
  if (one.numel() == 0) return;
  if (!rows.is_cpu()) {
    into_rows ? rows[row].copy_(one) : one.copy_(rows[row]);
    return;
  }
  char* slice = static_cast<char*>(rows.data_ptr()) + (row * one.nbytes());
  std::memcpy(into_rows ? slice : one.data_ptr(), into_rows ? one.data_ptr() : slice, one.nbytes());
}

std::optional<Values> try_each_point(const PointFunction& function, const Values& inputs, int64_t count, bool replays) {
  const Values slots = inputs.map([](const Tensor& all) { return at::empty(all.sizes().slice(1), all.options()); });
  const std::vector<Tensor> sources = inputs.tensors();
  const std::vector<Tensor> targets = slots.tensors();
  std::optional<std::vector<std::string>> names;
  replay::Step step(
      [&] {
        const Values results = function(slots);
        if (!names) names = results.names();
        if (*names != results.names())
          refuse_model("the model named {} in one run and {} in another; they must not change", *names,
                       results.names());
        return results.tensors();
      },
      targets);
  if (!replays) step.disable("not wanted");

  std::vector<Tensor> gathered;
  for (int64_t point = 0; point < count; ++point) {
    for (size_t i = 0; i < sources.size(); ++i) copy_slice(sources[i], point, targets[i], false);
    const std::vector<Tensor>& results = step.run();
    for (size_t i = 0; i < results.size(); ++i) {
      if (point == 0) gathered.push_back(at::empty(concatenate({count}, results[i].sizes()), results[i].options()));
      if (results[i].sizes() != gathered[i].sizes().slice(1) || results[i].dtype() != gathered[i].dtype()) {
        refuse_model("\"{}\" had shape {} in one run and {} in another; its shape and dtype must not change",
                     names.value()[i], gathered[i].sizes().slice(1), results[i].sizes());
      }
      copy_slice(gathered[i], point, results[i], true);
    }
  }
  if (step.report().disagreements > 0) return std::nullopt;
  Values result;
  for (size_t i = 0; i < gathered.size(); ++i) result.set(names.value()[i], gathered[i]);
  return result;
}

}  // namespace

Values for_each_point(const PointFunction& function, const Values& inputs, at::IntArrayRef leading) {
  const at::NoGradGuard no_grad;
  const int64_t count = c10::multiply_integers(leading);
  require(std::ranges::all_of(leading, [](int64_t size) { return size > 0; }),
          "the leading shape is {}; each size must be positive", leading);
  const Values flat = inputs.map([&](const Tensor& all) {
    return all.reshape(concatenate({count}, all.sizes().slice(leading.size()))).contiguous();
  });
  std::optional<Values> results = try_each_point(function, flat, count, count >= kLeastPointsToReplay);
  if (!results) results = try_each_point(function, flat, count, false);
  return results.value().map([&](const Tensor& all) { return all.view(concatenate(leading, all.sizes().slice(1))); });
}

}  // namespace credence
