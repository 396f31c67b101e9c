#include <ATen/ATen.h>
#include <credence/replay/step.h>
#include <fmt/format.h>

#include <algorithm>

#include "replay/agreement.h"
#include "replay/compiled_step.h"
#include "replay/copies.h"
#include "replay/device/device_graph.h"
#include "replay/device/digest.h"
#include "replay/device/kernel_module.h"
#include "replay/fusion/fused_program.h"
#include "replay/record/interception.h"
#include "replay/record/recorded_run.h"

namespace credence::replay {

class Step::State {
 public:
  State(Body body, std::optional<std::vector<Tensor>> varying) : body_(std::move(body)), varying_(std::move(varying)) {}

  const std::vector<Tensor>& run() {
    if (!report_.eager_reason.empty() || is_observed()) {
      return run_eagerly();
    }
    if (compiled_ && !compiled_->is_current()) reset({});
    if (!compiled_) return record();
    compiled_->start().save();
    if (tally_.runs == tally_.fusing_run) return fuse();
    if (++tally_.runs == tally_.next_check) {
      tally_.next_check *= kCheckSpacing;
      return replay_and_compare(body_());
    }
    if (tally_.runs <= tally_.probation_end) return replay_and_compare(body_());
    if (compiled_->run()) {
      tally_.trips = std::max<int64_t>(tally_.trips - 1, 0);
      return replayed();
    }
    compiled_->start().restore();
    tally_.trips += kTripCost;
    if (tally_.trips < trips_to_record_again_) return run_eagerly();
    // The other branch is often the more general one. Patience grows, in case neither holds for long.
    trips_to_record_again_ *= 2;
    return record();
  }

  std::vector<Tensor> call(std::span<const Tensor> inputs, std::span<const Tensor> values, bool writes_inputs) {
    if (auto results = writes_inputs ? std::nullopt : replay_in_place(inputs, values)) return std::move(*results);
    for (size_t i = 0; i < inputs.size(); ++i) copy_into(inputs[i], values[i]);
    std::vector<Tensor> results = run();
    std::ranges::transform(results, results.begin(), fresh_copy);
    return results;
  }

  bool replay_unchecked() { return compiled_ && compiled_->run(); }

  bool matches_eager() { return !replay_unchecked() || compiled_->gave(body_()); }

  const std::vector<Tensor>* copy_recording(const State& twin) {
    if (!varying_ || !twin.varying_ || !twin.compiled_) return nullptr;
    std::unique_ptr<CompiledStep> copy = twin.compiled_->copy(*twin.varying_, *varying_);
    if (copy == nullptr) return nullptr;
    adopt(std::move(copy));
    return &compiled_->results();
  }

  [[nodiscard]] bool draws() const { return compiled_ && compiled_->start().has_generators(); }

  const std::vector<Tensor>& redo_eagerly() {
    if (!last_was_replayed_ || !compiled_) return eager_results_;
    compiled_->start().restore();
    --report_.replayed;
    return run_eagerly();
  }

  const Digest* digest() {
    if (last_was_replayed_) return compiled_ ? compiled_->digest() : nullptr;
    if (!eager_digest_ && share_a_device(eager_results_))
      eager_digest_ = read_digest(pack_digest(eager_results_), eager_results_);
    return eager_digest_ ? &*eager_digest_ : nullptr;
  }

  void reset(std::string eager_reason) {
    device_.reset();
    capture_failure_.clear();
    compiled_.reset();
    report_.bytes = 0;
    report_.library_calls.clear();
    report_.eager_reason = std::move(eager_reason);
  }

  [[nodiscard]] const Report& report() const { return report_; }
  [[nodiscard]] const std::string& listing() const { return listing_; }

 private:
  /// Runs 0, 1, 8, 64 and so on after a recording are compared with the eager step.
  static constexpr int64_t kCheckSpacing = 8;
  /// A tripped run counts as much against a recording as this many replays count for it.
  static constexpr int64_t kTripCost = 16;
  /// After a disagreement, each of this many runs is compared. The third disagreement ends replay.
  static constexpr int64_t kProbationRuns = 16;
  static constexpr int64_t kDisagreementsAllowed = 3;
  static constexpr int kMostFusings = 8;

  /// Of the present recording.
  struct Tally {
    int64_t runs = 0;
    int64_t next_check = 1;
    int64_t probation_end = 0;
    int64_t trips = 0;
    int64_t fusing_run = -1;  // on a device
    bool is_fused = false;
  };

  /// Nothing if this run needs the eager step, which reads the inputs themselves, or if nothing is large.
  std::optional<std::vector<Tensor>> replay_in_place(std::span<const Tensor> inputs, std::span<const Tensor> values) {
    if (!compiled_ || !compiled_->gains_in_place(inputs) || is_observed()) return std::nullopt;
    if (tally_.runs + 1 == tally_.next_check || tally_.runs < tally_.probation_end || !compiled_->is_current())
      return std::nullopt;
    std::optional<std::vector<Tensor>> results = compiled_->run_in_place(inputs, values);
    if (results) ++tally_.runs, replayed();
    return results;
  }

  const std::vector<Tensor>& run_eagerly() { return keep_eager(body_()); }

  const std::vector<Tensor>& keep_eager(std::vector<Tensor> results) {
    for (Tensor& result : results) {
      if (result.defined()) result = result.detach().contiguous();
    }
    ++report_.eager;
    last_was_replayed_ = false;
    eager_digest_.reset();
    eager_results_ = std::move(results);
    return eager_results_;
  }

  const std::vector<Tensor>& replayed() {
    ++report_.replayed;
    last_was_replayed_ = true;
    return compiled_->results();
  }

  const std::vector<Tensor>& record() {
    if (device_) return capture_failure_.empty() ? capture(*device_) : fuse();
    reset({});
    ++report_.recordings;
    auto [results, recording, reason, device] = record_run(body_);
    if (device) {
      // The recorder could not undo this run, so the next is the one to capture.
      --report_.recordings;
      if (DeviceGraph::factory(device->type()) == nullptr) {
        reset(fmt::format("this build has no graphs for {}", device->str()));
      }
      device_ = device;
      return keep_eager(std::move(results));
    }
    if (!recording) {
      reset("the step cannot be recorded: " + reason);
      return keep_eager(std::move(results));
    }
    adopt(std::make_unique<CompiledStep>(std::move(*recording), varying_));
    // Even the first results come from the replay, so that they do not depend on when a recording was made.
    return replay_and_compare(std::move(results));
  }

  const std::vector<Tensor>& capture(at::Device device) {
    compiled_.reset();
    ++report_.recordings;
    auto [results, program, reason, may_fuse] = capture_step(body_, device);
    const KernelModule::Compiler& compiler = KernelModule::compiler(device.type());
    const bool can_fuse = compiler.compile != nullptr && unfused_reason_.empty() && fusings_ < kMostFusings;
    if (program == nullptr) {
      capture_failure_ = fmt::format("the step cannot be captured on {}: {}", device.str(), reason);
      if (!may_fuse || !can_fuse) reset(capture_failure_);
      return keep_eager(std::move(results));
    }
    adopt(std::make_unique<CompiledStep>(std::move(program)));
    if (can_fuse) tally_.fusing_run = compiler.patience << (2 * fusings_);
    if (!unfused_reason_.empty()) listing_ += ", since " + unfused_reason_;
    return replay_and_compare(std::move(results));
  }

  /// Makes a graph of generated kernels. If it cannot, the step goes on as it is, for good.
  const std::vector<Tensor>& fuse() {
    tally_.fusing_run = -1;
    ++fusings_;
    auto [results, recording, reason, device] = record_run(body_, device_);
    unfused_reason_ = reason;
    try {
      if (recording && device_) {
        adopt(std::make_unique<CompiledStep>(fuse_step(std::move(*recording), *device_)));
        tally_.is_fused = true;
      }
    } catch (const std::exception& error) {
      unfused_reason_ = first_line(error);
    }
    if (const std::string failure = std::exchange(capture_failure_, {}); !compiled_) {
      reset(failure);
      return keep_eager(std::move(results));
    }
    if (!unfused_reason_.empty()) listing_ += ", since " + unfused_reason_;
    return replay_and_compare(std::move(results));
  }

  void adopt(std::unique_ptr<CompiledStep> compiled) {
    compiled_ = std::move(compiled);
    tally_ = {};
    report_.bytes = compiled_->bytes();
    report_.library_calls = compiled_->library_calls();
    listing_ = compiled_->listing();
  }

  /// The eager step has just given `expected`, starting from the saved checkpoint. Undoes it and replays.
  const std::vector<Tensor>& replay_and_compare(std::vector<Tensor> expected) {
    const Checkpoint after_eager = compiled_->start().now();
    {
      const Unrecorded unrecorded;
      for (Tensor& result : expected) {
        if (result.defined()) result = result.clone();  // it may be a view of something that the replay writes
      }
      compiled_->start().restore();
      if (compiled_->run()) {
        if (compiled_->gave(expected) && agree(compiled_->start().now().tensors(), after_eager.tensors())) {
          return replayed();
        }
        note_disagreement();
      }
    }
    after_eager.restore();
    return keep_eager(std::move(expected));
  }

  /// At a kink, such as a tie in a maximum, rounding alone decides a gradient, so one disagreement proves nothing.
  void note_disagreement() {
    tally_.probation_end = tally_.runs + kProbationRuns;
    if (++report_.disagreements % kDisagreementsAllowed != 0) return;
    if (tally_.is_fused) {
      unfused_reason_ = "generated ones disagreed with the eager step";
      return reset({});
    }
    reset(
        fmt::format("replays disagreed with the eager step, the last {} runs after it was recorded. It reads something "
                    "that a recording cannot see, or is too ill-conditioned to check",
                    tally_.runs));
  }

  Body body_;
  std::optional<std::vector<Tensor>> varying_;
  std::unique_ptr<CompiledStep> compiled_;
  Tally tally_;
  std::optional<at::Device> device_;  // once a run has shown that the step needs one
  int fusings_ = 0;                   // each waits four times as long, so that a step that keeps changing pays little
  std::string unfused_reason_;
  std::string capture_failure_;  // of the last run, if the next is to try generated kernels instead
  std::vector<Tensor> eager_results_;
  std::optional<Digest> eager_digest_;
  bool last_was_replayed_ = false;
  int64_t trips_to_record_again_ = kTripCost / 2;
  Report report_;
  std::string listing_;
};

Step::Step(Body body) : state_(std::make_unique<State>(std::move(body), std::nullopt)) {}
Step::Step(Body body, std::vector<Tensor> varying)
    : state_(std::make_unique<State>(std::move(body), std::move(varying))) {}
Step::Step(Step&&) noexcept = default;
Step& Step::operator=(Step&&) noexcept = default;
Step::~Step() = default;

const std::vector<Tensor>& Step::run() { return state_->run(); }
std::vector<Tensor> Step::call(std::span<const Tensor> inputs, std::span<const Tensor> values, bool writes_inputs) {
  return state_->call(inputs, values, writes_inputs);
}
const std::vector<Tensor>& Step::redo_eagerly() { return state_->redo_eagerly(); }
bool Step::replay_unchecked() { return state_->replay_unchecked(); }
bool Step::matches_eager() { return state_->matches_eager(); }
const std::vector<Tensor>* Step::copy_recording(const Step& twin) { return state_->copy_recording(*twin.state_); }
bool Step::draws() const { return state_->draws(); }
const Digest* Step::digest() { return state_->digest(); }
void Step::forget() { state_->reset({}); }
void Step::disable(std::string reason) { state_->reset(std::move(reason)); }
const Report& Step::report() const { return state_->report(); }
const std::string& Step::listing() const { return state_->listing(); }

}  // namespace credence::replay
