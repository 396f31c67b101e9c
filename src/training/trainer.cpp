#include "training/trainer.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/replay/primitives.h>
#include <unistd.h>

#include <algorithm>

#include "model/data.h"
#include "model/purity.h"
#include "replay/checkpoint.h"
#include "training/ledger.h"
#include "training/progress.h"
#include "training/scorer.h"
#include "training/updater.h"

namespace credence {
namespace {

class Trainer {
 public:
  Trainer(const Model& model, torch::optim::Optimizer& optimizer, Feed& feed, const FitOptions& options,
          const at::Generator& shuffler)
      : options_(options),
        feed_(feed),
        shuffler_(shuffler),
        callbacks_(options.callbacks()),
        state_{{model, optimizer, history_, 0,
                options.epochs().value_or(std::max<int64_t>((2000 + feed.batches() - 1) / feed.batches(), 10)), 0,
                options.kl_weight()}},
        generator_(make_generator(replay::draw_seed(shuffler_), model_options(*model).value_or(at::kCPU).device())),
        inputs_{model,
                LossOptions()
                    .samples(options.samples())
                    .importance_samples(options.importance_samples())
                    .kl_weight(kl_weight_)
                    .generator(generator_),
                options.clip_norm(), options.clip_value()},
        updater_(optimizer, options.replay()) {
    if (options.on_epoch_end()) callbacks_.push_back({.on_epoch_end = options.on_epoch_end()});
    may_change_model_ = std::ranges::any_of(
        callbacks_, [](const Callback& each) { return each.on_epoch_end && each.may_change_model; });
    if (const auto& data = options.validation()) {
      // A generator of its own, so that validation does not change the training.
      const uint64_t seed = replay::draw_seed(shuffler_.clone());
      scorer_.emplace("fit: validation", model, *data,
                      PredictOptions().samples(options.validation_samples()).seed(seed).replay(options.replay()));
      scorer_->check();
    }
    if (options.progress().value_or(isatty(STDERR_FILENO) != 0)) progress_.emplace(state_.epochs);
  }

  History run() && {
    call(&Callback::on_start);
    follow_changes();
    try {
      for (int64_t epoch = 0; epoch < state_.epochs && !state_.stop; ++epoch) run_epoch(epoch);
    } catch (const NumericalError& error) {
      call(&Callback::on_finish);
      const auto& restored = state_.restored_epoch;
      throw NumericalError(fmt::format(
          "fit: stopped at step {} (epoch {}), and the parameters are {}: {}", history_.steps + 1, state_.epoch + 1,
          restored ? fmt::format("those of epoch {}", *restored + 1) : "as they were before it", error.what()));
    }
    update_report();
    call(&Callback::on_finish);
    history_.restored_epoch = state_.restored_epoch;
    return std::move(history_);
  }

 private:
  template <class Hook>
  void call(Hook Callback::* hook) {
    for (const Callback& callback : callbacks_) {
      if (callback.*hook) (callback.*hook)(state_);
    }
  }

  void run_epoch(int64_t epoch) {
    state_.epoch = epoch;
    int64_t seen = 0;
    const Objective* last = nullptr;
    feed_.run_epoch(inputs_, shuffler_, [&](Objective& objective, int64_t rows) {
      take_step(objective, rows);
      last = &objective;
      seen = std::min(seen + rows, feed_.rows());
      state_.progress = (static_cast<double>(epoch) + (static_cast<double>(seen) / static_cast<double>(feed_.rows()))) /
                        static_cast<double>(state_.epochs);
      if (progress_) progress_->update(state_.progress, epoch, ledger_.loss());
    });
    ledger_.close_epoch(*last, history_);
    if (scorer_) history_.validation_loss.push_back(history_.validation.emplace_back(scorer_->run()).loss());
    if (callbacks_.empty()) return;
    update_report();
    call(&Callback::on_epoch_end);
    if (may_change_model_ && !state_.stop) follow_changes();
  }

  void take_step(Objective& objective, int64_t rows) {
    call(&Callback::before_step);
    check_kl_weight(state_.kl_weight);
    *kl_weight_value_ = state_.kl_weight;
    before_step_.save();
    try {
      objective.evaluate();
      ledger_.add(objective, rows);
      updater_.step(inputs_.trainable, {objective.terms().front(), objective.gradients()}, [this, &objective] {
        before_step_.restore();
        objective.evaluate();
        return Updater::Evaluation{objective.terms().front(), objective.gradients()};
      });
    } catch (const NumericalError&) {
      before_step_.restore();
      throw;
    }
    ++history_.steps;
  }

  /// A replay cannot see C++ state, so any change to the model or to the optimizer's parameters starts afresh.
  void follow_changes() {
    if (!updater_.refresh() && purity_ && !purity_->has_changed() && purity_->unwatched().empty()) return;
    inputs_.trainable.clear();
    std::ranges::copy_if(updater_.parameters(), std::back_inserter(inputs_.trainable), &Tensor::requires_grad);
    require(!inputs_.trainable.empty(),
            "fit: there is nothing to train; the optimizer has {} parameters, and none requires a gradient",
            updater_.parameters().size());
    purity_.emplace(inputs_.model, updater_.parameters());
    inputs_.eager_reason = eager_reason(*purity_);
    for (Objective& objective : feed_.objectives()) objective.restart();
    if (scorer_) scorer_->restart();
    track_state();
  }

  [[nodiscard]] std::string eager_reason(const Purity& purity) const {
    constexpr int64_t kStepsWorthRecording = 16;
    if (!options_.replay()) return "FitOptions().replay(false) was given";
    if (!purity.objection().empty() || purity.unwatched().empty() || !may_change_model_ ||
        feed_.batches() >= kStepsWorthRecording) {
      return purity.objection();
    }
    return fmt::format(
        "on_epoch_end could change {} unseen, and epochs are too short to record each afresh. Make that "
        "module a layer of the Sequential itself, or drop the callback",
        purity.unwatched());
  }

  /// A failed step must not leave NaN in running statistics, and an optimizer that searches must see the same noise
  /// at each point that it tries.
  void track_state() {
    before_step_ = {};
    for (const NamedModule& named : distinct_modules(*inputs_.model)) {
      if (const auto* part = named.module->as<Part>(); part != nullptr && part->is_pure()) continue;
      for (const Tensor& buffer : named.module->buffers(/*recurse=*/false)) {
        if (buffer.is_contiguous()) before_step_.track(buffer);
      }
    }
    if (!updater_.may_search()) return;
    before_step_.track(generator_);
    before_step_.track(at::globalContext().defaultGenerator(generator_.device()));
    before_step_.track(replay::resolve({}));
  }

  void update_report() {
    history_.replayed_steps = 0;
    history_.eager_reason.clear();
    for (Objective& objective : feed_.objectives()) {
      const replay::Report& report = objective.step().report();
      history_.replayed_steps = std::min(history_.replayed_steps + report.replayed, history_.steps);
      if (history_.eager_reason.empty()) history_.eager_reason = report.eager_reason;
    }
    history_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const FitOptions& options_;
  Feed& feed_;
  at::Generator shuffler_;
  std::vector<Callback> callbacks_;
  bool may_change_model_ = false;
  History history_;
  EpochEnd state_;
  at::Generator generator_;
  Tensor kl_weight_ = at::ones({}, at::kDouble);
  double* kl_weight_value_ = kl_weight_.data_ptr<double>();
  Objective::Inputs inputs_;
  Updater updater_;
  std::optional<Scorer> scorer_;
  std::optional<Purity> purity_;
  replay::Checkpoint before_step_;
  std::optional<Progress> progress_;
  Ledger ledger_;
};

}  // namespace

void check_kl_weight(double weight) {
  require(weight >= 0 && std::isfinite(weight), "fit: kl_weight is {}; it must be finite and not negative", weight);
}

History train(const Model& model, torch::optim::Optimizer& optimizer, Feed& feed, const FitOptions& options,
              const at::Generator& shuffler) {
  return Trainer(model, optimizer, feed, options, shuffler).run();
}

}  // namespace credence
