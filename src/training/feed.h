#pragma once

#include <c10/util/FunctionRef.h>

#include <list>

#include "training/objective.h"

namespace credence {

/// Brings the training data to objectives, one for each shape of batch.
class Feed {
 public:
  using Step = c10::function_ref<void(Objective& loaded, int64_t rows)>;

  virtual ~Feed() = default;

  /// Builds the model from the data. After that, rows() and batches() give the size of an epoch.
  virtual void build(const Model& model) = 0;
  /// If `first` is not zero, it goes on from that batch of the epoch that keep_order() has restored.
  virtual void run_epoch(const Objective::Inputs& inputs, const at::Generator& shuffler, int64_t first, Step step) = 0;

  /// Refuses other data or batches than were saved.
  virtual void expect_same(const FitArchive& archive) const = 0;
  /// What the order of the present epoch depends on.
  virtual void keep_order(const FitArchive& archive) = 0;

  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] int64_t batches() const { return batches_; }
  std::list<Objective>& objectives() { return objectives_; }

 protected:
  void set_epoch_size(int64_t rows, int64_t batches) {
    rows_ = rows;
    batches_ = batches;
  }

 private:
  int64_t rows_ = 0;
  int64_t batches_ = 0;
  std::list<Objective> objectives_;
};

/// From data in memory. A replayed step gathers its own rows.
std::unique_ptr<Feed> tensor_feed(const Batch& data, int64_t batch_size, bool shuffle);
std::unique_ptr<Feed> loader_feed(const Batches& data);

}  // namespace credence
