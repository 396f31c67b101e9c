#pragma once

#include <credence/training/fit_archive.h>
#include <credence/training/history.h>
#include <torch/optim/optimizer.h>

#include <filesystem>

namespace credence {

/// What a callback sees and may change. Changes apply from the next step.
struct FitState {
  const Model& model;
  torch::optim::Optimizer& optimizer;
  const History& history;
  int64_t epoch;    ///< counted from zero
  int64_t epochs;   ///< as planned
  double progress;  ///< the share of the planned training that is done
  double kl_weight;
  std::optional<int64_t> restored_epoch{};  ///< goes into the History
  /// Set it to end the fit after the present step, in a state that a checkpoint goes on from.
  bool interrupt = false;
  bool is_resumed = false;                    ///< from a checkpoint, which is restored after on_start
  int rank = 0;                               ///< among the processes of a communicator; only rank 0 should write files
  std::vector<std::shared_ptr<void>> held{};  ///< released when the fit ends, however it does
};

struct EpochEnd : FitState {
  bool stop = false;
};

/// Where a fit keeps its state. callbacks::checkpoint() in credence::save has one that is a file. Only rank 0 uses it.
class SnapshotStore {
 public:
  virtual ~SnapshotStore() = default;

  /// For messages.
  [[nodiscard]] virtual std::string name() const = 0;
  /// The last that was written, or an empty one.
  virtual Snapshot read() = 0;
  /// Asked after each step, with the number of steps since the last read or write.
  virtual bool is_due(int64_t steps) = 0;
  /// Also called before the first step, and when the fit ends or is interrupted, before on_finish.
  virtual void write(const Model& model, const Snapshot& snapshot) = 0;
};

/// Hooks into `fit`, any of which may be empty. Callbacks run in the order given.
struct Callback {
  /// After the model is built.
  std::function<void(FitState&)> on_start{};
  /// It may change the optimizer's options and the KL weight, and nothing else.
  std::function<void(FitState&)> before_step{};
  /// After validation.
  std::function<void(EpochEnd&)> on_epoch_end{};
  /// After the last epoch, an interruption or a NumericalError.
  std::function<void(FitState&)> on_finish{};
  /// With false, `fit` need not look for changes to the model after on_epoch_end.
  bool may_change_model = true;
  /// It may change what before_step may, and set `interrupt`.
  std::function<void(FitState&)> after_step{};
  /// Names the callback's own state, for saving it to a checkpoint and for restoring it after on_start.
  std::function<void(FitState&, const FitArchive&)> keep_state{};
  /// At most one callback of a fit has one.
  std::shared_ptr<SnapshotStore> store{};
};

// These keep state during a fit, so one of them serves one fit at a time.
namespace callbacks {

/// What is to fall, from the History so far. By default the last validation loss, or without validation data the last
/// loss, with a KL weight of 1.
using Monitor = std::function<double(const History&)>;

struct EarlyStoppingOptions {
  /// Epochs without a new best before training stops. By default as many as make 200 steps, and at least 10.
  TORCH_ARG(std::optional<int64_t>, patience);
  /// A smaller gain does not renew the patience.
  TORCH_ARG(double, min_delta) = 0;
  /// Puts back the best epoch's parameters and buffers, however training ends.
  TORCH_ARG(bool, restore_best) = true;
  TORCH_ARG(Monitor, monitor);
};
Callback early_stopping(const EarlyStoppingOptions& options = {});

struct PlateauOptions {
  /// By default as many epochs as make 100 steps, and at least 5.
  TORCH_ARG(std::optional<int64_t>, patience);
  TORCH_ARG(double, min_delta) = 0;
  TORCH_ARG(double, factor) = 0.3;
  TORCH_ARG(double, min_learning_rate) = 0;
  TORCH_ARG(Monitor, monitor);
};
/// Multiplies every learning rate by the factor whenever the patience runs out.
Callback reduce_on_plateau(const PlateauOptions& options = {});

/// Before each step, sets every learning rate to its own value times factor(progress). That ends with the fit.
Callback schedule(std::function<double(double progress)> factor);
/// A straight rise over the share `warmup` of the training, then half a cosine from 1 down to `final_factor`.
Callback cosine_decay(double final_factor = 0.01, double warmup = 0);
/// final_factor^progress.
Callback exponential_decay(double final_factor = 0.01);

/// Raises the KL weight in a straight line from zero to its given value over the first `share` of the training.
Callback kl_annealing(double share = 0.5);

/// Writes a line for each epoch: every series of the History, the learning rate, the KL weight and the seconds. It
/// replaces the file unless `append` is set. A resumed fit goes on from the checkpoint's last line.
Callback csv_log(std::filesystem::path path, bool append = false);

/// While the fit runs, SIGINT (Ctrl-C) and SIGTERM interrupt it after the present step. Another, two seconds later, has
/// its usual effect. Nothing else in the library handles signals.
Callback stop_on_signal();

}  // namespace callbacks
}  // namespace credence
