#pragma once

#include <credence/core/tensor.h>

#include <string>

namespace credence {

/// Joins the processes, or ranks, that train one model together. credence::distributed has one on MPI.
///
/// Every rank makes the same calls in the same order, with contiguous CPU tensors of the same size and dtype. A call
/// throws std::runtime_error, and does not wait for ever, if another rank is gone.
class Communicator {
 public:
  virtual ~Communicator() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// Replaces float32 or float64 values by their sums over the ranks, with the same bits on each.
  virtual void sum(const Tensor& values) = 0;
  /// Replaces the values by those of rank `from`.
  virtual void broadcast(const Tensor& values, int from) = 0;
  /// Says that this rank makes no further calls, so that the others need not wait for it.
  virtual void leave(const std::string& reason) noexcept = 0;
};

}  // namespace credence
