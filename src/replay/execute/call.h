#pragma once

#include <functional>

#include "replay/graph/graph.h"

namespace credence::replay {

/// A node bound to memory and to its kernel.
class Call {
 public:
  /// `addresses` holds the start of each operand's buffer.
  Call(const Graph& graph, const Node& node, std::span<char* const> addresses);

  /// Each operand moves on by this many bytes from one tile to the next.
  void set_advance(size_t operand, int64_t bytes) {
    advance_[operand] = bytes;
    is_plain_ = false;
  }
  /// The tiles all fold into the same result.
  void fold_over_tiles() { folds_over_tiles_ = true; }

  /// Operands in [from, from + bytes) are now at the same offsets from `to`.
  void move(const char* from, size_t bytes, char* to) {
    for (void*& address : data_) {
      if (std::less_equal<const void*>()(from, address) && std::less<const void*>()(address, from + bytes))
        address = to + (static_cast<char*>(address) - from);
    }
  }

  /// False if the run must be abandoned. `resume` says that this thread has run an earlier tile.
  [[nodiscard]] bool run(int64_t tile, bool resume) const {
    if (is_plain_) return kernel_(loop_, data_.data(), false), true;
    if (kernel_ == nullptr) return host_();
    Pointers data;
    for (size_t i = 0; i < data.size(); ++i) data[i] = static_cast<char*>(data_[i]) + tile * advance_[i];
    if (outer_.empty()) {
      kernel_(loop_, data.data(), resume && folds_over_tiles_);
    } else {
      run_outer(0, data, resume && folds_over_tiles_);
    }
    return true;
  }

 private:
  using Pointers = std::array<void*, simd::kMaxOperands>;
  using Steps = std::array<int64_t, simd::kMaxOperands>;

  /// A loop round the kernel, for a dimension that it has no place for.
  struct Outer {
    int64_t count;
    Steps bytes;
    bool folds;
  };

  void run_outer(size_t level, Pointers data, bool accumulate) const;

  simd::Kernel kernel_ = nullptr;
  Pointers data_{};
  bool is_plain_ = false;  // one call of the kernel, in no tile
  Steps advance_{};
  bool folds_over_tiles_ = false;
  std::vector<Outer> outer_;
  simd::Loop loop_;
  std::function<bool()> host_;
};

}  // namespace credence::replay
