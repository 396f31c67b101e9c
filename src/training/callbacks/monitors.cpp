#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/training/callbacks.h>

#include <cmath>

namespace credence::callbacks {
namespace {

/// Follows the monitored value, and counts the epochs since it last fell.
class Watch {
 public:
  template <class Options>
  Watch(std::string_view owner, const Options& options, int64_t least_epochs)
      : owner_(owner),
        monitor_(options.monitor()),
        patience_(options.patience()),
        min_delta_(options.min_delta()),
        least_epochs_(least_epochs) {
    require(patience_.value_or(1) > 0, "{}: patience is {}; it must be positive", owner, patience_.value_or(1));
    require(min_delta_ >= 0, "{}: min_delta is {}; it must not be negative", owner, min_delta_);
  }

  void start() {
    best_ = mark_ = std::numeric_limits<double>::infinity();
    kl_weight_ = 0;
    waited_ = 0;
  }

  /// True for a new best.
  bool look(const FitState& state) {
    const History& history = state.history;
    // While the KL weight still rises, the model is not yet minimising what is watched.
    const bool is_annealing = state.kl_weight > std::exchange(kl_weight_, state.kl_weight);
    // Importance weights let the ELBO fall as their own bound rises.
    const auto& bound = state.kl_weight == 1 && !is_annealing ? history.loss : history.negative_elbo;
    const double value =
        monitor_ ? monitor_(history) : (history.validation_loss.empty() ? bound : history.validation_loss).back();
    waited_ = value < mark_ - min_delta_ || is_annealing ? 0 : waited_ + 1;
    if (value < mark_ - min_delta_) mark_ = value;
    if (std::isnan(value) || value >= best_) return false;
    best_ = value;
    return true;
  }

  /// Whether the patience has run out. If so, it starts again.
  bool gives_up(const FitState& state) {
    constexpr int64_t kStepsForEachEpoch = 20;
    const int64_t steps = std::max<int64_t>(state.history.steps / (state.epoch + 1), 1);
    if (waited_ < patience_.value_or(std::max(least_epochs_, least_epochs_ * kStepsForEachEpoch / steps))) return false;
    waited_ = 0;
    return true;
  }

  void keep(const FitArchive& archive) {
    archive.expect("the callback", fmt::format("the state of {}", owner_));
    archive.keep("best", best_);
    archive.keep("mark", mark_);
    archive.keep("kl_weight", kl_weight_);
    archive.keep("waited", waited_);
  }

 private:
  std::string_view owner_;
  Monitor monitor_;
  std::optional<int64_t> patience_;
  double min_delta_;
  int64_t least_epochs_;
  double best_ = 0;
  double mark_ = 0;
  double kl_weight_ = 0;
  int64_t waited_ = 0;
};

/// A copy of a model's parameters and buffers.
struct BestWeights {
  void make_room(const Model& model) {
    if (!pairs.empty()) return;
    for (const auto& tensors : {distinct_parameters(*model).values(), model->buffers()}) {
      for (const Tensor& tensor : tensors) pairs.emplace_back(tensor, at::empty_like(tensor));
    }
  }

  void keep(const Model& model, const FitArchive& archive) {
    archive.keep("epoch", epoch);
    if (epoch) make_room(model);
    for (size_t i = 0; i < pairs.size(); ++i) archive.keep_in_place(std::to_string(i), pairs[i].second);
  }

  void save(const FitState& state) {
    make_room(state.model);
    for (auto& [live, saved] : pairs) saved.copy_(live.detach());
    epoch = state.epoch;
  }

  std::vector<std::pair<Tensor, Tensor>> pairs;
  std::optional<int64_t> epoch;
};

}  // namespace

Callback early_stopping(const EarlyStoppingOptions& options) {
  const auto watch = std::make_shared<Watch>("early_stopping", options, 10);
  const auto best = std::make_shared<BestWeights>();
  return {.on_start =
              [watch, best](FitState&) {
                watch->start();
                *best = {};
              },
          .on_epoch_end =
              [watch, best, restores = options.restore_best()](EpochEnd& end) {
                if (watch->look(end) && restores) best->save(end);
                if (watch->gives_up(end)) end.stop = true;
              },
          .on_finish =
              [best](FitState& state) {
                for (const auto& [live, saved] : best->pairs) live.detach().copy_(saved);
                if (best->epoch) state.restored_epoch = best->epoch;
                *best = {};
              },
          .may_change_model = false,
          .keep_state =
              [watch, best](FitState& state, const FitArchive& archive) {
                watch->keep(archive);
                best->keep(state.model, archive.section("weights"));
              }};
}

Callback reduce_on_plateau(const PlateauOptions& options) {
  require(options.factor() > 0 && options.factor() < 1, "reduce_on_plateau: factor is {}; it must lie between 0 and 1",
          options.factor());
  const auto watch = std::make_shared<Watch>("reduce_on_plateau", options, 5);
  const auto reduce = [watch, options](EpochEnd& end) {
    watch->look(end);
    if (!watch->gives_up(end)) return;
    for (auto& group : end.optimizer.param_groups()) {
      const double rate = group.options().get_lr();
      group.options().set_lr(std::min(rate, std::max(rate * options.factor(), options.min_learning_rate())));
    }
  };
  return {.on_start = [watch](FitState&) { watch->start(); },
          .on_epoch_end = reduce,
          .may_change_model = false,
          .keep_state = [watch](FitState&, const FitArchive& archive) { watch->keep(archive); }};
}

}  // namespace credence::callbacks
