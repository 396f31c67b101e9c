#pragma once

#include <c10/util/SmallVector.h>

#include <cstdint>
#include <optional>

namespace credence::replay {

using Dims = c10::SmallVector<int64_t, 6>;

/// A strided window on a buffer. Strides are in elements and never negative.
struct View {
  int buffer = -1;
  int64_t offset = 0;
  Dims sizes;
  Dims strides;

  [[nodiscard]] int rank() const { return static_cast<int>(sizes.size()); }
  [[nodiscard]] int64_t numel() const;
  [[nodiscard]] bool varies(int dim) const { return sizes[dim] > 1 && strides[dim] != 0; }
  /// The number of elements without the repeats of broadcasting.
  [[nodiscard]] int64_t distinct() const;

  /// 0, 1, ..., rank() - 1.
  [[nodiscard]] Dims dims() const;
  /// With size 1 wherever it is broadcast.
  [[nodiscard]] View compact() const;
  /// Broadcast to `shape`, which has at least this rank.
  [[nodiscard]] View expand(const Dims& shape) const;
  [[nodiscard]] View unsqueeze(int dim) const;
  /// The first slice along `dim`, without that dimension.
  [[nodiscard]] View drop(int dim) const;
  [[nodiscard]] View swap(int a, int b) const;
  [[nodiscard]] View narrow(int dim, int64_t start, int64_t length) const;
  /// Dimension i of the result is dimension order[i] of this view.
  [[nodiscard]] View permute(const Dims& order) const;

  bool operator==(const View&) const = default;
};

Dims broadcast(const Dims& a, const Dims& b);

/// Suppose that `produced`, which covers its buffer densely, held the elements of `source`, a view of the same sizes.
/// This is what `use`, a view of that buffer, would read of the source's. There is no such view if `use` wraps round
/// an axis of `produced`, as a reshape may.
std::optional<View> through(const View& use, const View& produced, const View& source);

/// The dimension of `use` that walks axis `axis` of `produced`, and no other, from end to end, if it alone touches it.
std::optional<int> follow_axis(const View& use, const View& produced, int axis);

}  // namespace credence::replay
