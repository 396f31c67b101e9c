#include "training/loss_shelf.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/anomaly_mode.h>
#include <torch/csrc/autograd/forward_grad.h>

#include <list>

#include "core/noise_source.h"
#include "replay/record/interception.h"
#include "training/replayed_loss.h"

namespace credence {
namespace {

thread_local bool are_losses_eager = false;

/// Autocast, inference mode and the like all show in the thread's dispatch keys.
bool is_in_plain_grad_mode() {
  const c10::impl::LocalDispatchKeySet keys = c10::impl::tls_local_dispatch_key_set();
  return at::GradMode::is_enabled() && keys.included_ == c10::default_included_set &&
         keys.excluded_ == c10::default_excluded_set && !torch::autograd::AnomalyMode::is_enabled() &&
         torch::autograd::ForwardADLevel::try_get_by_idx(0) == nullptr;
}

bool is_plain_data(const Tensor& tensor) {
  return tensor.defined() && !tensor.requires_grad() && is_ordinary_array(tensor);
}

/// A replayed loss watches where each of the model's tensors lies, and the version of each parameter.
bool has_watchable_tensors(const Model& model) {
  const std::vector<Tensor> parameters = model->parameters();
  return std::ranges::all_of(parameters, is_ordinary_array) &&
         std::ranges::none_of(parameters, &Tensor::is_inference) &&
         std::ranges::all_of(model->buffers(), is_ordinary_array);
}

/// What calls must have in common to share a recording.
class LossSignature {
 public:
  LossSignature(const Model& model, const Batch& batch, const LossOptions& options)
      : root_(model.module().get()),
        generator_(options.generator()),
        numbers_{model->is_training(), options.samples(), options.importance_samples(), at::get_num_threads()} {
    for (const TensorGroup* group : {&batch.x, &batch.y}) {
      numbers_.push_back(std::ssize(*group));
      for (const Tensor& tensor : *group) add(tensor);
    }
    add(batch.rows);
    add(batch.weights);
    add(options.kl_weight().is_number() ? Tensor() : options.kl_weight().tensor());
  }

  bool operator==(const LossSignature&) const = default;

 private:
  void add(const Tensor& tensor) {
    numbers_.push_back(tensor.defined() ? tensor.dim() : -1);
    if (!tensor.defined()) return;
    numbers_.append(tensor.sizes().begin(), tensor.sizes().end());
    numbers_.append({static_cast<int64_t>(tensor.scalar_type()), static_cast<int64_t>(tensor.device().type()),
                     tensor.get_device()});
  }

  const torch::nn::Module* root_;
  Generator generator_;
  c10::SmallVector<int64_t, 32> numbers_;
};

/// A recording costs about as much as this many replays save.
constexpr int64_t kReplaysToRepay = 64;

/// How many eager calls come before the next attempt. It grows, so that a loop pays for few that are in vain.
int64_t next_patience(int64_t patience, const replay::Report& last) {
  constexpr int64_t kMostPatience = 4096;
  return last.replayed >= kReplaysToRepay ? 1 : std::min(4 * patience, kMostPatience);
}

/// The calls with one signature.
struct LossHabit {
  LossSignature signature;
  int64_t patience;
  int64_t waited = 0;
  std::optional<ReplayedLoss> replayed{};

  LossHabit(LossSignature signature, int64_t patience) : signature(std::move(signature)), patience(patience) {}

  [[nodiscard]] replay::Report report() const { return replayed ? replayed->report() : replay::Report(); }

  void start_over() {
    patience = next_patience(patience, report());
    waited = 0;
    replayed.reset();
  }

  Loss operator()(const Model& model, const Batch& batch, const LossOptions& options) {
    if (replayed && replayed->is_finished()) start_over();
    if (!replayed && waited++ == patience) {
      // What the user has vouched for may read numbers that the loop changes unseen.
      Purity purity(without_owning(model), {});
      if (purity.objection().empty() && !purity.has_vouched_code() && has_watchable_tensors(model)) {
        replayed.emplace(model, std::move(purity), batch, options);
      } else {
        start_over();
      }
    }
    return replayed ? (*replayed)(model, batch, options) : loss(model, batch, LossOptions(options).replay(false));
  }
};

/// A model's habits, the latest first. One leaves the list while it is in use, so that each thread has its own.
struct LossHabits {
  std::list<LossHabit> all;
  int64_t patience = 1;  // of a new one

  static LossHabits& on(Shelf& shelf) {
    if (shelf.losses == nullptr) shelf.losses = std::make_shared<LossHabits>();
    return *static_cast<LossHabits*>(shelf.losses.get());
  }

  std::list<LossHabit> take(LossSignature signature) {
    std::list<LossHabit> taken;
    const auto found = std::ranges::find(all, signature, &LossHabit::signature);
    found != all.end() ? taken.splice(taken.end(), all, found)
                       : void(taken.emplace_back(std::move(signature), patience));
    return taken;
  }

  /// Those that were used longest ago make room.
  void put_back(std::list<LossHabit>& taken) {
    constexpr size_t kMostHabits = 8;
    constexpr int64_t kMostOlderBytes = int64_t{256} << 20;
    int64_t bytes = 0;
    for (const LossHabit& older : all) bytes += older.replayed ? older.replayed->report().bytes : 0;
    while (all.size() >= kMostHabits || bytes > kMostOlderBytes) {
      const replay::Report last = all.back().report();
      if (last.recordings > 0) patience = next_patience(patience, last);
      bytes -= last.bytes;
      all.pop_back();
    }
    all.splice(all.begin(), taken);
  }
};

}  // namespace

bool may_replay_loss(const Model& model, const Batch& batch, const LossOptions& options) {
  if (!options.replay() || are_losses_eager || model.sequential() == nullptr) return false;
  const auto is_absent_or_plain = [](const Tensor& tensor) { return !tensor.defined() || is_plain_data(tensor); };
  return is_in_plain_grad_mode() && !replay::is_observed() && !has_noise_source() && !batch.x.empty() &&
         std::ranges::all_of(batch.x, is_plain_data) && std::ranges::all_of(batch.y, is_plain_data) &&
         is_absent_or_plain(batch.rows) && is_absent_or_plain(batch.weights) &&
         (options.kl_weight().is_number() || is_plain_data(options.kl_weight().tensor()));
}

Loss shelved_loss(const Model& model, const Batch& batch, const LossOptions& options) {
  Shelf& shelf = model.sequential()->shelf();
  std::unique_lock lock(shelf.mutex);
  std::list<LossHabit> taken = LossHabits::on(shelf).take({model, batch, options});
  lock.unlock();
  const auto put_back = c10::make_scope_exit([&] {
    lock.lock();
    LossHabits::on(shelf).put_back(taken);
  });
  return taken.front()(model, batch, options);
}

void LossFunction::forget(const Model& model) const {
  if (model.sequential() == nullptr) return;
  Shelf& shelf = model.sequential()->shelf();
  const std::scoped_lock lock(shelf.mutex);
  shelf.losses.reset();
}

EagerLosses::EagerLosses() : previous_(std::exchange(are_losses_eager, true)) {}

EagerLosses::~EagerLosses() { are_losses_eager = previous_; }

}  // namespace credence
