#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/replay/primitives.h>

#include <algorithm>
#include <numeric>

#include "model/data.h"
#include "training/feed.h"
#include "training/shuffle.h"
#include "training/state.h"

namespace credence {
namespace {

/// Autograd cannot save a tensor that was made in inference mode.
Tensor as_data(const Tensor& tensor) { return tensor.is_inference() ? tensor.clone() : tensor.detach(); }

class TensorFeed final : public Feed {
 public:
  TensorFeed(const Batch& data, int64_t batch_size, bool shuffle)
      : data_(map_tensors(data, as_data)), size_(std::min(batch_size, data.x.rows())), shuffle_(shuffle) {}

  void build(const Model& model) override {
    const Batch counted = counted_rows(data_);
    require(counted.x.rows() > 0, "fit: all weights are zero; some row must count");
    // While the rows have the numbers that the caller knows.
    if (counted.x.rows() < data_.x.rows()) check_data("fit", data_, torch::nn::Module());
    credence::build(model, counted.x, counted.y, data_.x.rows());
    data_ = on_device_of(*model, data_);
    // Batch normalisation cannot train on a single row, so there one that is left over joins the batch before it.
    const int64_t count = data_.x.rows();
    const int64_t rest = count % size_;
    last_size_ = rest == 0 || (rest == 1 && !normalising_modules(*model).empty()) ? size_ + rest : rest;
    set_epoch_size(count, ((count - last_size_) / size_) + 1);
    order_.resize(batches() > 1 ? count : 0);
    std::iota(order_.begin(), order_.end(), 0);
  }

  void run_epoch(const Objective::Inputs& inputs, const at::Generator& shuffler, int64_t first, Step step) override {
    if (objectives().empty()) add_objectives(inputs);
    if (batches() == 1) return step(objectives().front(), rows());
    if (shuffle_ && first == 0) order_seed_ = replay::draw_seed(shuffler);
    if (shuffle_) shuffle_rows(order_, order_seed_);
    for (int64_t batch = first; batch < batches(); ++batch) {
      const bool is_other = batch + 1 == batches() && last_size_ != size_;
      const int64_t size = is_other ? last_size_ : size_;
      std::ranges::copy(std::span(order_).subspan(batch * size_, size),
                        static_cast<int64_t*>((is_other ? chosen_.back() : chosen_.front()).data_ptr()));
      step(is_other ? objectives().back() : objectives().front(), size);
    }
  }

  void expect_same(const FitArchive& archive) const override {
    archive.expect("the training data", data_layout(data_, 0));
    archive.expect("the batching", fmt::format("batch_size {}\nshuffle {}", size_, shuffle_));
    expect_values(archive, data_);
  }

  void keep_order(const FitArchive& archive) override { archive.keep("order_seed", order_seed_); }

 private:
  void add_objectives(const Objective::Inputs& inputs) {
    if (batches() == 1) {
      objectives().emplace_back(inputs, [this] {
        return Batch{data_.x, data_.y, at::arange(rows(), data_.x.front().options().dtype(at::kLong)), data_.weights};
      });
      return;
    }
    for (const int64_t size : {size_, last_size_}) {
      if (!chosen_.empty() && size == size_) break;
      objectives().emplace_back(inputs, [this, chosen = chosen_.emplace_back(at::zeros({size}, at::kLong))] {
        const Tensor rows = chosen.to(data_.x.front().device());
        Batch batch = map_tensors(data_, [&](const Tensor& all) { return all.index_select(0, rows.to(all.device())); });
        batch.rows = rows;
        return batch;
      });
    }
  }

  Batch data_;
  int64_t size_;
  int64_t last_size_ = 0;
  bool shuffle_;
  uint64_t order_seed_ = 0;
  std::vector<int64_t> order_;
  std::vector<Tensor> chosen_;  // the rows that each objective reads
};

}  // namespace

std::unique_ptr<Feed> tensor_feed(const Batch& data, int64_t batch_size, bool shuffle) {
  return std::make_unique<TensorFeed>(data, batch_size, shuffle);
}

}  // namespace credence
