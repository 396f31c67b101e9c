#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/math/scalar_functions.h>

#include <algorithm>
#include <mutex>

#include "model/data.h"
#include "replay/checkpoint.h"
#include "replay/copies.h"
#include "training/feed.h"
#include "training/state.h"
#include "training/team_step.h"

namespace credence {
namespace {

bool has_same_layout(const Batch& a, const Batch& b, int64_t from_dim) {
  return a.x.size() == b.x.size() && a.y.size() == b.y.size() && a.rows.defined() == b.rows.defined() &&
         std::ranges::equal(tensors_of(a), tensors_of(b), [&](const Tensor& s, const Tensor& t) {
           return s.sizes().slice(from_dim) == t.sizes().slice(from_dim) && s.options().type_equal(t.options());
         });
}

at::Generator copy_of_generator(at::Generator from) {
  const std::scoped_lock lock(from.mutex());
  return from.clone();
}

void assign_generator(at::Generator to, const at::Generator& from) {
  const std::scoped_lock lock(to.mutex());
  to.set_state(from.get_state());
}

/// An even sample of the rows of a stream, among those that are shaped like its first.
class Reservoir {
 public:
  void add(const Batch& batch) {
    if (seen_ == 0) {
      sample_ = map_tensors(batch,
                            [](const Tensor& t) { return t.new_empty(concatenate({kBuildRows}, t.sizes().slice(1))); });
    }
    if (!has_same_layout(batch, sample_, 1)) return;
    const std::vector<Tensor> from = tensors_of(batch);
    const std::vector<Tensor> to = tensors_of(sample_);
    for (int64_t row = 0; row < batch.x.rows(); ++row, ++seen_) {
      const auto slot = seen_ < kBuildRows ? seen_ : static_cast<int64_t>(random_.bits() % (seen_ + 1));
      for (size_t i = 0; slot < kBuildRows && i < from.size(); ++i) to[i][slot].copy_(from[i][row].detach());
    }
  }

  [[nodiscard]] Batch sample() const {
    return map_tensors(sample_, [&](const Tensor& t) { return t.slice(0, 0, seen_); });
  }

 private:
  Batch sample_;
  int64_t seen_ = 0;
  math::ScalarRandom random_{0};
};

class LoaderFeed final : public Feed {
 public:
  explicit LoaderFeed(Batches data) : data_(std::move(data)) {}

  void build(const Model& model) override {
    Reservoir reservoir;
    data_.for_each([&](const Batch& batch) {
      // A model that is not built may yet take the data's dtype.
      check_data(fmt::format("fit: batch {} of the loader", batches()), batch, torch::nn::Module());
      reservoir.add(counted_rows(batch));
      set_epoch_size(rows() + batch.x.rows(), batches() + 1);
    });
    require(rows() > 0, "fit: the loader gives no batches");
    const Batch sample = reservoir.sample();
    require(sample.x.rows() > 0, "fit: all weights are zero; some row must count");
    credence::build(model, sample.x, sample.y, rows());
    layout_ = fmt::format("{} rows\n{} batches\n{}", rows(), batches(), data_layout(sample, 1));
  }

  void run_epoch(const Objective::Inputs& inputs, const at::Generator& /*shuffler*/, int64_t first,
                 Step step) override {
    // LibTorch's samplers shuffle with the global generator. From its state at the epoch's start they do so again.
    const at::Generator global = replay::resolve({});
    const at::Generator at_first = copy_of_generator(global);
    first == 0 ? void(epoch_start_ = at_first) : assign_generator(global, epoch_start_);
    int64_t count = 0;
    data_.for_each([&](const Batch& batch) {
      if (++count == first) assign_generator(global, at_first);
      if (count <= first) return;
      check_shapes("fit", batch);
      if (inputs.team != nullptr) inputs.team->note_batch(batch);
      step(load(inputs, batch), batch.x.rows());
    });
    require(count > 0, "fit: the loader gives no more batches; it must start afresh for each epoch");
  }

  void expect_same(const FitArchive& archive) const override { archive.expect("the loader", layout_); }

  void keep_order(const FitArchive& archive) override { archive.keep("epoch_start", epoch_start_); }

 private:
  /// Each recording holds working memory. Batches of further shapes run eagerly.
  static constexpr size_t kMostShapes = 16;

  struct Slot {
    Batch batch;
    Objective* objective = nullptr;
  };

  Objective& load(const Objective::Inputs& inputs, const Batch& batch) {
    auto slot = std::ranges::find_if(slots_, [&](const Slot& each) { return has_same_layout(each.batch, batch, 0); });
    if (slot != slots_.end()) {
      const std::vector<Tensor> from = tensors_of(batch);
      const std::vector<Tensor> to = tensors_of(slot->batch);
      for (size_t i = 0; i < from.size(); ++i) replay::copy_into(to[i], from[i]);
      return *slot->objective;
    }
    if (slots_.size() <= kMostShapes) {
      Slot& added = slots_.emplace_back();
      added.objective =
          &objectives().emplace_back(inputs, [&added, &inputs] { return on_device_of(*inputs.model, added.batch); });
    }
    Slot& last = slots_.back();
    last.batch = map_tensors(batch, [](const Tensor& t) { return t.detach().clone(at::MemoryFormat::Contiguous); });
    if (slots_.size() > kMostShapes)
      last.objective->step().disable(fmt::format("the loader gives batches of more than {} shapes", kMostShapes));
    return *last.objective;
  }

  Batches data_;
  std::string layout_;
  at::Generator epoch_start_ = make_generator(0);
  std::list<Slot> slots_;
};

}  // namespace

std::unique_ptr<Feed> loader_feed(const Batches& data) { return std::make_unique<LoaderFeed>(data); }

}  // namespace credence
