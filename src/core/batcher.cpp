#include "core/batcher.h"

#include <ATen/ATen.h>
#include <ATen/ExpandUtils.h>
#include <c10/util/ScopeExit.h>
#include <credence/core/operand.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "replay/copies.h"

namespace credence {
namespace {

/// Recording and checking cost about as much as this many eager batches would save.
constexpr int64_t kBatchesWorthReplaying = 6;
constexpr int64_t kBatchesWorthGrowing = 48;
constexpr int64_t kCallsWorthFitting = 12;
constexpr int64_t kFewRows = 16;
constexpr size_t kMostSizes = 32;

thread_local bool is_in_batch = false;

int64_t divided_up(int64_t count, int64_t parts) { return (count + parts - 1) / parts; }

/// Equal batches, rounded up to three binary digits, so that few sizes serve all row counts and little work is wasted.
/// A row count that keeps coming gets six.
int64_t recorded_size(int64_t rows, int64_t most, bool is_steady) {
  const int64_t even = divided_up(rows, divided_up(rows, most));
  const auto leading = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(even)));
  const int64_t unit = std::max<int64_t>(leading / (is_steady ? 32 : 4), 1);
  return std::min(divided_up(even, unit) * unit, most);
}

struct RowsAt {
  const Tensor& tensor;
  int64_t start;
};

/// For a few rows the dispatcher would take longer than their replay.
void copy_rows_directly(RowsAt to, RowsAt from, int64_t count, int64_t axis) {
  const at::IntArrayRef shape = to.tensor.sizes();
  const int64_t row = c10::multiply_integers(shape.slice(axis + 1)) * to.tensor.element_size();
  auto* target = static_cast<char*>(to.tensor.data_ptr());
  const auto* source = static_cast<const char*>(from.tensor.const_data_ptr());
  for (int64_t i = 0, blocks = c10::multiply_integers(shape.slice(0, axis)); i < blocks; ++i) {
    std::memcpy(target + (((i * shape[axis]) + to.start) * row),
                source + (((i * from.tensor.sizes()[axis]) + from.start) * row), count * row);
  }
}

void copy_rows(RowsAt to, RowsAt from, int64_t count, int64_t axis) {
  to.tensor.narrow(axis, to.start, count).copy_(from.tensor.narrow(axis, from.start, count));
}

/// One of the two is a recording's buffer.
void copy_recorded_rows(RowsAt to, RowsAt from, int64_t count, int64_t axis) {
  const bool is_direct = replay::is_flat(to.tensor) && replay::is_flat(from.tensor) &&
                         !(replay::is_large(to.tensor) && replay::is_large(from.tensor));
  (is_direct ? copy_rows_directly : copy_rows)(to, from, count, axis);
}

}  // namespace

Batcher::Batcher(Compute compute, int64_t axis, at::Device device, bool may_replay)
    : compute_(std::move(compute)), axis_(axis), device_(device), may_replay_(may_replay) {}

Batcher::Size* Batcher::recording_for(const TensorGroup& data, int64_t most) {
  if (!may_replay_) return nullptr;
  // Recording and its checks run a few batches eagerly, so batches are smaller until there have been many.
  rows_asked_ += data.rows();
  const bool starts_small = data.rows() / most >= kBatchesWorthReplaying && rows_asked_ / most < kBatchesWorthGrowing;
  calls_alike_ = std::exchange(last_rows_, data.rows()) == data.rows() ? calls_alike_ + 1 : 1;
  const bool is_steady = calls_alike_ >= kCallsWorthFitting || calls_alike_ * data.rows() == rows_asked_;
  const int64_t rows =
      recorded_size(data.rows(), starts_small ? std::min(most, std::max(most / 4, kFewRows)) : most, is_steady);
  if (const auto found = std::ranges::find(sizes_, rows, &Size::rows); found != sizes_.end()) {
    sizes_.splice(sizes_.begin(), sizes_, found);
  } else {
    if (sizes_.size() == kMostSizes) sizes_.pop_back();
    sizes_.push_front({rows});
  }
  Size& size = sizes_.front();
  size.batches += divided_up(data.rows(), rows);
  if (std::max(size.batches, calls_alike_) < kBatchesWorthReplaying) return nullptr;
  if (!size.step) {
    size.inputs = data.map([&](const Tensor& each) {
      // In the data's layout, which is the quickest to copy to.
      const Shape shape = concatenate({rows}, each.sizes().slice(1));
      const at::TensorOptions options = each.options().device(device_);
      return each.is_contiguous() ? at::empty(shape, options)
                                  : at::empty_strided(shape, at::infer_dense_strides(shape, each.strides()), options);
    });
    size.step.emplace([this, &size] { return run_eagerly(size.inputs); });
  }
  return size.step->report().eager_reason.empty() ? &size : nullptr;
}

void Batcher::run(const TensorGroup& data, const TensorGroup& results, int64_t most) {
  const int64_t rows = data.rows();
  Size* recording = recording_for(data, most);
  const int64_t size = recording != nullptr ? recording->rows : most;
  for (int64_t start = 0; start < rows; start += size) {
    const int64_t count = std::min(size, rows - start);
    if (recording == nullptr || !recording->step) {
      const TensorGroup parts = run_eagerly(data.narrow(start, count));
      for (size_t i = 0; i < results.size(); ++i) copy_rows({results[i], start}, {parts[i], 0}, count, axis_);
      continue;
    }
    for (size_t i = 0; i < data.size(); ++i) {
      copy_recorded_rows({recording->inputs[i], 0}, {data[i], start}, count, 0);
      // A short batch is filled up with rows of this call, since others could raise errors of their own.
      if (count < size) copy_recorded_rows({recording->inputs[i], count}, {data[i], 0}, size - count, 0);
    }
    const std::vector<Tensor>& parts = recording->step->run();
    for (size_t i = 0; i < results.size(); ++i) copy_recorded_rows({results[i], start}, {parts[i], 0}, count, axis_);
  }
}

TensorGroup Batcher::run_eagerly(const TensorGroup& data) const {
  const auto restore = c10::make_scope_exit([before = std::exchange(is_in_batch, true)] { is_in_batch = before; });
  return compute_(data);
}

bool Batcher::is_running() { return is_in_batch; }

int64_t Batcher::bytes() const {
  int64_t total = 0;
  for (const Size& size : sizes_) {
    if (size.step) total += size.step->report().bytes;
    for (const Tensor& input : size.inputs) total += static_cast<int64_t>(input.nbytes());
  }
  return total;
}

}  // namespace credence
