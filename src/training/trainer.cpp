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
#include "training/same_fit.h"
#include "training/scorer.h"
#include "training/state.h"
#include "training/team_step.h"
#include "training/updater.h"

namespace credence {
namespace {

/// Leaves a feed's loop, which may be a user's range, in the middle of an epoch.
struct EpochInterrupted : std::exception {};

class Trainer {
 public:
  Trainer(const Model& model, torch::optim::Optimizer& optimizer, Feed& feed, const FitOptions& options,
          const at::Generator& shuffler, FitStart start)
      : options_(options),
        start_(std::move(start)),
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
                    .generator(generator_)
                    .replay(false),
                options.clip_norm(), options.clip_value()},
        updater_(optimizer, options.replay()) {
    if (options.on_epoch_end()) callbacks_.push_back({.on_epoch_end = options.on_epoch_end()});
    may_change_model_ = std::ranges::any_of(
        callbacks_, [](const Callback& each) { return each.on_epoch_end && each.may_change_model; });
    has_after_step_ = std::ranges::any_of(callbacks_, [](const Callback& each) { return bool(each.after_step); });
    state_.is_resumed = !start_.resumed.empty();
    if (start_.team != nullptr) {
      state_.rank = start_.team->rank();
      inputs_.team = &team_step_.emplace(*start_.team, state_, options, generator_);
      inputs_.loss.generator(std::nullopt);
    }
    if (const auto& data = options.validation()) {
      // A generator of its own, so that validation does not change the training.
      const uint64_t seed = replay::draw_seed(shuffler_.clone());
      scorer_.emplace("fit: validation", model, *data,
                      PredictOptions().samples(options.validation_samples()).seed(seed).replay(options.replay()));
      scorer_->check();
    }
  }

  History run() && {
    begin();
    try {
      while (std::ssize(history_.loss) < state_.epochs && !state_.stop) run_epoch();
    } catch (const EpochInterrupted&) {
      history_.interrupted = true;
    } catch (const NumericalError& error) {
      call(&Callback::on_finish);
      const auto& restored = state_.restored_epoch;
      throw NumericalError(fmt::format(
          "fit: stopped at step {} (epoch {}), and the parameters are {}: {}", history_.steps + 1, state_.epoch + 1,
          restored ? fmt::format("those of epoch {}", *restored + 1) : "as they were before it", error.what()));
    }
    update_report();
    if (start_.store != nullptr && history_.steps > saved_steps_) save();
    if (start_.team != nullptr) start_.team->any<1>({});  // so that no rank returns before the checkpoint is there
    state_.interrupt = history_.interrupted;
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

  void begin() {
    const SameFit same{options_, state_, feed_, callbacks_, generator_.device()};
    if (start_.team != nullptr) same.expect_of_ranks(*start_.team);
    const FitArchive resumed = FitArchive::restoring(start_.resumed);
    if (state_.is_resumed) from_checkpoint(start_, [&] { same.expect(resumed); });
    if (start_.store != nullptr) same.expect(FitArchive::saving(identity_));
    call(&Callback::on_start);
    updater_.refresh();  // it drops repeated parameters from the optimizer's groups
    if (state_.is_resumed) {
      from_checkpoint(start_, [&] { keep_state(resumed); });
      start_.resumed.clear();
    } else if (start_.team != nullptr) {
      start_.team->follow_first([&](const FitArchive& archive) { keep_learner(archive); });
    }
    const int64_t scored = scorer_ && state_.is_resumed ? scorer_->batches_scored() : 0;
    follow_changes();
    if (scorer_) scorer_->batches_scored() = scored;
    saved_steps_ = history_.resumed_steps = history_.steps;
    earlier_ = {history_.replayed_steps, history_.seconds};
    // A file that cannot be written should show now, and not after the first hour.
    if (start_.store != nullptr && !state_.is_resumed) save();
    if (options_.progress().value_or(isatty(STDERR_FILENO) != 0) && state_.rank == 0) progress_.emplace(state_.epochs);
  }

  void run_epoch() {
    const int64_t epoch = state_.epoch = std::ssize(history_.loss);
    feed_.run_epoch(inputs_, shuffler_, epoch_batches_, [&](Objective& objective, int64_t rows) {
      take_step(objective, rows);
      epoch_rows_ = std::min(epoch_rows_ + rows, feed_.rows());
      state_.progress =
          (static_cast<double>(epoch) + (static_cast<double>(epoch_rows_) / static_cast<double>(feed_.rows()))) /
          static_cast<double>(state_.epochs);
      if (progress_) progress_->update(state_.progress, epoch, ledger_.loss());
      if (has_after_step_) call(&Callback::after_step);
      if (++epoch_batches_ != feed_.batches())
        between_steps(team_step_ ? team_step_->is_interrupted() : state_.interrupt);
    });
    epoch_batches_ = epoch_rows_ = 0;
    ledger_.close_epoch(history_);
    if (scorer_) validate();
    if (callbacks_.empty() && !team_step_) return;
    update_report();
    call(&Callback::on_epoch_end);
    const bool has_changed = may_change_model_ && !state_.stop && follow_changes();
    if (team_step_) {
      const auto [stop, interrupt, any_has_changed] = start_.team->any<3>({state_.stop, state_.interrupt, has_changed});
      state_.stop = stop;
      state_.interrupt = interrupt;
      if (any_has_changed) team_step_->restart();
    }
    between_steps(state_.interrupt);
  }

  void validate() {
    Evaluation& scores = history_.validation.emplace_back(scorer_->run());
    // Another processor may round them otherwise, and callbacks must decide alike.
    if (start_.team != nullptr)
      start_.team->follow_first([&](const FitArchive& archive) { keep_evaluations(archive, "scores", {&scores, 1}); });
    history_.validation_loss.push_back(scores.loss());
  }

  void between_steps(bool is_interrupted) {
    if (is_interrupted) throw EpochInterrupted();
    if (start_.store != nullptr && start_.store->is_due(history_.steps - saved_steps_)) save();
  }

  void save() {
    update_report();
    Snapshot snapshot = identity_;
    keep_state(FitArchive::saving(snapshot));
    start_.store->write(state_.model, snapshot);
    saved_steps_ = history_.steps;
  }

  /// What all ranks take from rank 0 at a fresh start.
  void keep_learner(const FitArchive& archive) {
    if (!optimizer_name(state_.optimizer).empty()) keep_optimizer(archive, state_.optimizer);
    keep_model(archive, *state_.model);
    keep_global_generators(archive, generator_.device());
  }

  void keep_state(const FitArchive& archive) {
    keep_history(archive.section("history"), history_);
    archive.keep("epoch_batches", epoch_batches_);
    const int64_t begun = std::ssize(history_.loss) + (epoch_batches_ > 0 ? 1 : 0);
    require(epoch_batches_ >= 0 && begun <= state_.epochs, "epochs is {}, but there epoch {} has begun", state_.epochs,
            begun);
    archive.keep("epoch_rows", epoch_rows_);
    ledger_.keep(archive.section("epoch_terms"));
    feed_.keep_order(archive);

    int64_t planned = state_.epochs;
    archive.keep("epochs", planned);
    archive.keep("progress", state_.progress);
    state_.progress *= static_cast<double>(planned) / static_cast<double>(state_.epochs);
    archive.keep("epoch", state_.epoch);
    archive.keep("stop", state_.stop);
    archive.keep("kl_weight", state_.kl_weight);
    archive.keep("seed", *start_.seed);
    archive.keep("shuffler", shuffler_);
    archive.keep("generator", generator_);
    if (scorer_) archive.keep("batches_scored", scorer_->batches_scored());

    int index = 0;
    for (const Callback& callback : callbacks_) {
      if (callback.keep_state) callback.keep_state(state_, archive.section(fmt::format("callbacks/{}", index++)));
    }
    keep_learner(archive);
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
  bool follow_changes() {
    if (!updater_.refresh() && purity_ && !purity_->has_changed() && purity_->unwatched().empty()) return false;
    inputs_.trainable.clear();
    std::ranges::copy_if(updater_.parameters(), std::back_inserter(inputs_.trainable), &Tensor::requires_grad);
    require(!inputs_.trainable.empty(),
            "fit: there is nothing to train; the optimizer has {} parameters, and none requires a gradient",
            updater_.parameters().size());
    purity_.emplace(inputs_.model, updater_.parameters());
    inputs_.eager_reason = eager_reason(options_, *purity_, may_change_model_, feed_.batches());
    for (Objective& objective : feed_.objectives()) objective.restart();
    if (scorer_) scorer_->restart();
    before_step_ = updater_.state_to_restore(*inputs_.model, generator_);
    return true;
  }

  void update_report() {
    history_.replayed_steps = earlier_.replayed_steps;
    history_.eager_reason.clear();
    for (Objective& objective : feed_.objectives()) {
      const replay::Report& report = objective.step().report();
      history_.replayed_steps = std::min(history_.replayed_steps + report.replayed, history_.steps);
      if (history_.eager_reason.empty()) history_.eager_reason = report.eager_reason;
    }
    history_.seconds =
        earlier_.seconds + std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time_).count();
  }

  std::chrono::steady_clock::time_point start_time_ = std::chrono::steady_clock::now();
  const FitOptions& options_;
  FitStart start_;
  Feed& feed_;
  at::Generator shuffler_;
  std::vector<Callback> callbacks_;
  bool may_change_model_ = false;
  bool has_after_step_ = false;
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
  std::optional<TeamStep> team_step_;

  int64_t epoch_batches_ = 0;  // done in the present epoch
  int64_t epoch_rows_ = 0;
  int64_t saved_steps_ = 0;
  Snapshot identity_;  // what SameFit saves
  struct {
    int64_t replayed_steps = 0;
    double seconds = 0;
  } earlier_;  // before the checkpoint that was resumed
};

}  // namespace

void check_kl_weight(double weight) {
  require(weight >= 0 && std::isfinite(weight), "fit: kl_weight is {}; it must be finite and not negative", weight);
}

History train(const Model& model, torch::optim::Optimizer& optimizer, Feed& feed, const FitOptions& options,
              const at::Generator& shuffler, FitStart start) {
  return Trainer(model, optimizer, feed, options, shuffler, std::move(start)).run();
}

}  // namespace credence
