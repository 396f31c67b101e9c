#pragma once

#include <credence/core/random.h>
#include <credence/model/batches.h>

namespace credence {

/// One rank's part of a batch. While it lives, it draws the noise of the whole batch, as one process would, and gives
/// out that of its own rows.
///
/// Every rank takes equally many rows, and at least two, with a weight of zero on those that are another's. So an empty
/// share needs no path of its own, and noise for each row cannot be mistaken for noise that the rows have in common.
class BatchShare final : public NoiseSource {
 public:
  BatchShare(const Batch& whole, int rank, int ranks, at::Generator generator);

  /// Weighted so that the mean over the ranks of its loss is the loss of the whole batch.
  [[nodiscard]] const Batch& batch() const { return batch_; }
  Tensor draw(Kind kind, const Tensor& like) override;

 private:
  at::Generator generator_;
  int64_t all_rows_;
  int64_t rows_;
  int64_t start_;
  Batch batch_;
};

}  // namespace credence
