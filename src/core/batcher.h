#pragma once

#include <credence/core/tensor_group.h>
#include <credence/replay/step.h>

#include <list>

namespace credence {

/// Takes any number of rows through a function that treats each row on its own, a batch at a time. A size of batch that
/// keeps coming, in one call or over many, is recorded and replayed.
class Batcher {
 public:
  using Compute = std::function<TensorGroup(const TensorGroup&)>;

  /// The rows of the results of `compute` lie along `axis`.
  Batcher(Compute compute, int64_t axis, at::Device device, bool may_replay);
  Batcher(const Batcher&) = delete;
  Batcher& operator=(const Batcher&) = delete;

  /// Fills `results` for all of `data`, with at most `most` rows in a batch. The rows' shapes and dtypes must be the
  /// same in every call.
  void run(const TensorGroup& data, const TensorGroup& results, int64_t most);
  /// The results for one batch, as `compute` gives them.
  [[nodiscard]] TensorGroup run_eagerly(const TensorGroup& data) const;
  /// Whether this thread is inside some Batcher's `compute`.
  static bool is_running();
  /// The memory that its recordings hold.
  [[nodiscard]] int64_t bytes() const;

 private:
  struct Size {
    int64_t rows;
    int64_t batches = 0;  // that have been asked for
    TensorGroup inputs{};
    std::optional<replay::Step> step{};
  };

  /// Null if these batches are better run eagerly.
  Size* recording_for(const TensorGroup& data, int64_t most);

  Compute compute_;
  int64_t axis_;
  at::Device device_;
  bool may_replay_;
  int64_t rows_asked_ = 0;
  int64_t last_rows_ = 0;
  int64_t calls_alike_ = 0;  // the latest ones that had `last_rows_`
  std::list<Size> sizes_;    // the latest first
};

}  // namespace credence
