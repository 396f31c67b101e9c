#include "joint/each_point.h"

#include <ATen/ATen.h>
#include <credence/replay/step.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "joint/walk.h"
#include "replay/lockstep.h"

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

/// One attempt at all the points. Its methods give false if a replay differed from the function.
class Gathering {
 public:
  Gathering(const PointFunction& function, const Values& inputs, int64_t count)
      : function_(function),
        slots_(inputs.map([](const Tensor& all) { return at::empty(all.sizes().slice(1), all.options()); })),
        sources_(inputs.tensors()),
        targets_(slots_.tensors()),
        count_(count),
        left_(count) {
    std::iota(left_.begin(), left_.end(), 0);
  }

  /// Does the points that it can.
  bool run_in_lockstep() {
    using Check = replay::Lockstep::Check;
    load(0);
    replay::Lockstep lockstep([this] { return call(); }, targets_, {}, count_, /*threads=*/0);
    if (lockstep.first_check() != Check::kAgrees) return true;
    for (int64_t point = 1; point < count_; point *= 8) {
      load(point);
      if (lockstep.check() == Check::kDiffers) return false;
    }
    allocate(lockstep.results());
    std::vector<const void*> inputs(sources_.size());
    std::vector<void*> outputs(gathered_.size());
    std::ranges::transform(sources_, inputs.begin(), [](const Tensor& all) { return all.const_data_ptr(); });
    std::ranges::transform(gathered_, outputs.begin(), [](const Tensor& all) { return all.data_ptr(); });
    left_ = lockstep.run(inputs, outputs, count_);
    return true;
  }

  /// Does the points that are left.
  bool run_singly(bool may_replay) {
    replay::Step step([this] { return call(); }, targets_);
    if (!may_replay || std::ssize(left_) < kLeastPointsToReplay) step.disable("not wanted");
    for (const int64_t point : left_) {
      load(point);
      const std::vector<Tensor>& results = step.run();
      if (gathered_.empty()) allocate(results);
      for (size_t i = 0; i < results.size(); ++i) {
        const Tensor& all = gathered_[i];
        if (results[i].sizes() != all.sizes().slice(1) || results[i].dtype() != all.dtype()) {
          refuse_model("\"{}\" had shape {} in one run and {} in another; its shape and dtype must not change",
                       names_.value()[i], all.sizes().slice(1), results[i].sizes());
        }
        copy_slice(all, point, results[i], true);
      }
    }
    return step.report().disagreements == 0;
  }

  [[nodiscard]] Values values(at::IntArrayRef leading) const {
    Values result;
    for (size_t i = 0; i < gathered_.size(); ++i)
      result.set(names_.value()[i], gathered_[i].view(concatenate(leading, gathered_[i].sizes().slice(1))));
    return result;
  }

 private:
  std::vector<Tensor> call() {
    const Values results = function_(slots_);
    if (!names_) names_ = results.names();
    if (*names_ != results.names())
      refuse_model("the model named {} in one run and {} in another; they must not change", *names_, results.names());
    return results.tensors();
  }

  void load(int64_t point) const {
    for (size_t i = 0; i < sources_.size(); ++i) copy_slice(sources_[i], point, targets_[i], false);
  }

  void allocate(const std::vector<Tensor>& results) {
    for (const Tensor& one : results) gathered_.push_back(at::empty(concatenate({count_}, one.sizes()), one.options()));
  }

  const PointFunction& function_;
  Values slots_;
  std::vector<Tensor> sources_;
  std::vector<Tensor> targets_;
  int64_t count_;
  std::vector<int64_t> left_;
  std::optional<std::vector<std::string>> names_;
  std::vector<Tensor> gathered_;
};

Values gather_points(const PointFunction& function, const Values& inputs, at::IntArrayRef leading, bool draws) {
  const at::NoGradGuard no_grad;
  const int64_t count = c10::multiply_integers(leading);
  require(std::ranges::all_of(leading, [](int64_t size) { return size > 0; }),
          "the leading shape is {}; each size must be positive", leading);
  const Values flat = inputs.map([&](const Tensor& all) {
    return all.reshape(concatenate({count}, all.sizes().slice(leading.size()))).contiguous();
  });
  const bool in_lockstep =
      !draws && count >= kLeastPointsToReplay && std::ranges::all_of(flat.tensors(), &Tensor::is_cpu);
  if (Gathering replayed(function, flat, count);
      (!in_lockstep || replayed.run_in_lockstep()) && replayed.run_singly(true))
    return replayed.values(leading);
  Gathering eager(function, flat, count);
  eager.run_singly(false);
  return eager.values(leading);
}

}  // namespace

Values for_each_point(const PointFunction& function, const Values& inputs, at::IntArrayRef leading) {
  return gather_points(function, inputs, leading, /*draws=*/false);
}

Values draw_at_each_point(const PointFunction& function, const Values& inputs, at::IntArrayRef leading) {
  return gather_points(function, inputs, leading, /*draws=*/true);
}

}  // namespace credence
