#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/parameters/modules.h>
#include <credence/replay/primitives.h>
#include <credence/training/fit.h>
#include <torch/optim/adam.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <numeric>

#include "model/data.h"
#include "replay/checkpoint.h"
#include "training/ledger.h"
#include "training/progress.h"
#include "training/purity.h"
#include "training/shuffle.h"
#include "training/updater.h"

namespace credence {
namespace {

void check_kl_weight(double weight) {
  require(weight >= 0 && std::isfinite(weight), "fit: kl_weight is {}; it must be finite and not negative", weight);
}

void check_options(const FitOptions& options) {
  for (const auto& [name, value] :
       {std::pair("epochs", options.epochs().value_or(1)), std::pair("batch_size", options.batch_size()),
        std::pair("samples", options.samples())}) {
    require(value > 0, "fit: {} is {}; it must be positive", name, value);
  }
  require_positive("fit", "learning_rate", options.learning_rate().value_or(1));
  check_kl_weight(options.kl_weight());
}

/// Building may give a parameter another shape or dtype, which its optimizer state would not fit.
void build_for(const Sequential& model, torch::optim::Optimizer& optimizer, const Tensor& x, const Tensor& y) {
  std::vector<std::pair<Tensor, const void*>> before;
  for (const Tensor& parameter : model->parameters()) before.emplace_back(parameter, parameter.const_data_ptr());
  model.ptr()->build(x, y);
  for (const auto& [parameter, data] : before) {
    if (parameter.const_data_ptr() != data) optimizer.state().erase(parameter.unsafeGetTensorImpl());
  }
}

/// Batch normalisation cannot train on a single row, so there one that is left over joins the batch before it.
int64_t last_batch_size(const SequentialImpl& model, int64_t rows, int64_t batch_size) {
  const int64_t rest = rows % batch_size;
  return rest == 0 || (rest == 1 && !normalising_modules(model).empty()) ? batch_size + rest : rest;
}

/// Autograd cannot save a tensor that was made in inference mode.
Tensor as_data(const Tensor& tensor) {
  if (!tensor.defined()) return tensor;
  return tensor.is_inference() ? tensor.clone() : tensor.detach();
}

class Trainer {
 public:
  Trainer(const Sequential& model, torch::optim::Optimizer& optimizer, const Tensor& x, const Tensor& y,
          const FitOptions& options)
      : options_(options),
        optimizer_(optimizer),
        rows_(x.size(0)),
        batch_size_(std::min(options.batch_size(), rows_)),
        last_size_(last_batch_size(*model, rows_, batch_size_)),
        batches_(((rows_ - last_size_) / batch_size_) + 1),
        epochs_(options.epochs().value_or(std::max<int64_t>((2000 + batches_ - 1) / batches_, 10))),
        shuffler_(make_generator(options.seed() ? *options.seed() : replay::draw_seed())),
        inputs_{model,
                as_data(x),
                as_data(y),
                at::scalar_tensor(options.kl_weight(), at::kDouble),
                options.samples(),
                make_generator(replay::draw_seed(shuffler_), model_options(*model).value_or(x.options()).device()),
                {}},
        updater_(optimizer, options.replay()),
        order_(batches_ > 1 ? rows_ : 0) {
    std::iota(order_.begin(), order_.end(), 0);
    objectives_.emplace_back(inputs_, batch_size_);
    if (last_size_ != batch_size_) objectives_.emplace_back(inputs_, last_size_);
    if (options.progress().value_or(isatty(STDERR_FILENO) != 0)) progress_.emplace(epochs_ * batches_, epochs_);
    follow_changes();
  }

  History run() && {
    for (int64_t epoch = 0; epoch < epochs_; ++epoch) {
      run_epoch(epoch);
      if (options_.on_epoch_end() && !call_back(epoch)) break;
    }
    update_report();
    return std::move(history_);
  }

 private:
  void run_epoch(int64_t epoch) {
    if (options_.shuffle() && batches_ > 1) shuffle_rows(order_, replay::draw_seed(shuffler_));
    for (int64_t batch = 0; batch < batches_; ++batch) {
      const int64_t size = batch + 1 < batches_ ? batch_size_ : last_size_;
      Objective& objective = size == batch_size_ ? objectives_.front() : objectives_.back();
      if (batches_ > 1) objective.choose_rows(std::span(order_).subspan(batch * batch_size_, size));
      before_step_.save();
      try {
        objective.evaluate();
        ledger_.add(objective, size);
        updater_.step(inputs_.trainable, {objective.terms().front(), objective.gradients()}, [this, &objective] {
          before_step_.restore();
          objective.evaluate();
          return Updater::Evaluation{objective.terms().front(), objective.gradients()};
        });
      } catch (const NumericalError& error) {
        before_step_.restore();
        throw NumericalError(
            fmt::format("fit: stopped at step {} (epoch {}), and the parameters are as they were before it: {}",
                        history_.steps + 1, epoch + 1, error.what()));
      }
      ++history_.steps;
      if (progress_) progress_->update(history_.steps, epoch, ledger_.loss());
    }
    ledger_.close_epoch(objectives_.back(), history_);
  }

  /// False to stop.
  bool call_back(int64_t epoch) {
    update_report();
    double& kl_weight = *static_cast<double*>(inputs_.kl_weight.data_ptr());
    EpochEnd event{epoch, history_, optimizer_, kl_weight};
    options_.on_epoch_end()(event);
    if (event.stop) return false;
    check_kl_weight(event.kl_weight);
    kl_weight = event.kl_weight;
    follow_changes();
    return true;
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
    const std::string reason = eager_reason(*purity_);
    for (Objective& objective : objectives_)
      reason.empty() ? objective.step().forget() : objective.step().disable(reason);
    track_state();
  }

  [[nodiscard]] std::string eager_reason(const Purity& purity) const {
    constexpr int64_t kStepsWorthRecording = 16;
    if (!options_.replay()) return "FitOptions().replay(false) was given";
    if (!purity.objection().empty() || purity.unwatched().empty() || !options_.on_epoch_end() ||
        batches_ >= kStepsWorthRecording) {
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
        if (buffer.is_cpu() && buffer.is_contiguous()) before_step_.track(buffer);
      }
    }
    if (!updater_.may_search()) return;
    if (inputs_.generator.device().is_cpu()) before_step_.track(inputs_.generator);
    before_step_.track(replay::resolve({}));
  }

  void update_report() {
    history_.replayed_steps = 0;
    history_.eager_reason.clear();
    for (Objective& objective : objectives_) {
      const replay::Report& report = objective.step().report();
      history_.replayed_steps = std::min(history_.replayed_steps + report.replayed, history_.steps);
      if (history_.eager_reason.empty()) history_.eager_reason = report.eager_reason;
    }
    history_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const FitOptions& options_;
  torch::optim::Optimizer& optimizer_;
  int64_t rows_;
  int64_t batch_size_;
  int64_t last_size_;
  int64_t batches_;
  int64_t epochs_;
  at::Generator shuffler_;
  Objective::Inputs inputs_;
  Updater updater_;
  std::vector<int64_t> order_;
  std::list<Objective> objectives_;  // for whole batches, then for a short last one
  std::optional<Purity> purity_;
  replay::Checkpoint before_step_;
  std::optional<Progress> progress_;
  Ledger ledger_;
  History history_;
};

History train(const Sequential& model, torch::optim::Optimizer& optimizer, const Tensor& x, const Tensor& y,
              const FitOptions& options) {
  const c10::InferenceMode with_gradients(false);
  build_for(model, optimizer, x, y);
  return Trainer(model, optimizer, x, y, options).run();
}

}  // namespace

History FitFunction::operator()(const Sequential& model, const Tensor& x, const Tensor& y,
                                const FitOptions& options) const {
  check_options(options);
  torch::optim::Adam optimizer(model->parameters(), options.learning_rate().value_or(0.005));
  return train(model, optimizer, x, y, options);
}

History FitFunction::operator()(const Sequential& model, torch::optim::Optimizer& optimizer, const Tensor& x,
                                const Tensor& y, const FitOptions& options) const {
  check_options(options);
  require(!options.learning_rate(),
          "fit: learning_rate is {}, but an optimizer was given; set the rate on the optimizer",
          options.learning_rate().value_or(0));
  return train(model, optimizer, x, y, options);
}

}  // namespace credence
