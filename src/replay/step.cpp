#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <credence/replay/step.h>
#include <fmt/format.h>

#include <algorithm>

#include "replay/agreement.h"
#include "replay/copies.h"
#include "replay/device/device_program.h"
#include "replay/device/digest.h"
#include "replay/execute/listing.h"
#include "replay/execute/program.h"
#include "replay/graph/library_call.h"
#include "replay/optimize/passes.h"
#include "replay/record/interception.h"
#include "replay/record/recorder.h"
#include "replay/rounding_noise.h"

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
    Compiled& compiled = *compiled_;
    compiled.start.save();
    if (++compiled.runs == compiled.next_check) {
      compiled.next_check *= kCheckSpacing;
      return replay_and_compare(body_());
    }
    if (compiled.runs <= compiled.probation_end) return replay_and_compare(body_());
    if (compiled.run()) {
      compiled.trips = std::max<int64_t>(compiled.trips - 1, 0);
      return replayed();
    }
    compiled.start.restore();
    compiled.trips += kTripCost;
    if (compiled.trips < trips_to_record_again_) return run_eagerly();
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

  bool matches_eager() {
    if (!replay_unchecked()) return true;
    return agree(compiled_->results, body_(), compiled_->is_single);
  }

  const std::vector<Tensor>* copy_recording(const State& twin) {
    if (!varying_ || !twin.varying_ || !twin.compiled_ || !twin.compiled_->graph) return nullptr;
    const Compiled& original = *twin.compiled_;
    std::vector<Tensor> results(original.results.size());
    std::ranges::transform(original.results, results.begin(), fresh_copy);
    Graph graph = *original.graph;
    rebind(graph, *twin.varying_, *varying_);
    rebind(graph, original.results, results);
    compiled_ = std::make_unique<Compiled>(Program(graph, schedule(graph, at::get_num_threads())), nullptr,
                                           std::move(results), original.watches, Checkpoint());
    compiled_->is_single = original.is_single;
    report_.bytes = twin.report_.bytes;
    report_.library_calls = twin.report_.library_calls;
    return &compiled_->results;
  }

  [[nodiscard]] bool draws() const { return compiled_ && compiled_->start.has_generators(); }

  const std::vector<Tensor>& redo_eagerly() {
    if (!last_was_replayed_ || !compiled_) return eager_results_;
    compiled_->start.restore();
    --report_.replayed;
    return run_eagerly();
  }

  const Digest* digest() {
    if (last_was_replayed_) return compiled_ && compiled_->digest ? &*compiled_->digest : nullptr;
    if (!eager_digest_ && share_a_device(eager_results_))
      eager_digest_ = read_digest(pack_digest(eager_results_), eager_results_);
    return eager_digest_ ? &*eager_digest_ : nullptr;
  }

  void reset(std::string eager_reason) {
    device_.reset();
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

  struct Compiled {
    std::optional<Program> program;  // on the CPU
    std::unique_ptr<DeviceProgram> device_program;
    std::vector<Tensor> results;
    std::vector<Watch> watches;
    Checkpoint start;
    bool grad_mode = at::GradMode::is_enabled();
    int64_t runs = 0;
    int64_t next_check = 1;
    int64_t probation_end = 0;
    int64_t trips = 0;
    std::optional<Digest> digest{};
    bool is_single = false;        // whether float64 results may have come through float32
    std::optional<Graph> graph{};  // if others may copy it

    /// False if a guard tripped.
    bool run() { return program ? program->run() : (digest = device_program->run()).has_value(); }

    /// Whether the run just made agrees with these eager results.
    [[nodiscard]] bool gave(const std::vector<Tensor>& eager) const {
      return agree(results, eager, is_single) ||
             (program && agree(results, without_rounding_noise(*program, start, watches, results, eager), is_single));
    }

    [[nodiscard]] bool is_current() const {
      return grad_mode == at::GradMode::is_enabled() && std::ranges::all_of(watches, &Watch::is_unchanged);
    }
  };

  /// Nothing if this run needs the eager step, which reads the inputs themselves, or if nothing is large.
  std::optional<std::vector<Tensor>> replay_in_place(std::span<const Tensor> inputs, std::span<const Tensor> values) {
    if (!compiled_ || !compiled_->program || is_observed()) return std::nullopt;
    Compiled& compiled = *compiled_;
    const auto is_movable = [&](const Tensor& own) {
      return own.defined() && is_large(own) && compiled.program->can_move(own.const_data_ptr());
    };
    if (std::ranges::none_of(inputs, is_movable) && std::ranges::none_of(compiled.results, is_movable))
      return std::nullopt;
    if (compiled.runs + 1 == compiled.next_check || compiled.runs < compiled.probation_end || !compiled.is_current())
      return std::nullopt;

    Program program = *compiled.program;  // a copy, so that nothing need be moved back
    for (size_t i = 0; i < inputs.size(); ++i) {
      is_movable(inputs[i]) && is_flat(values[i]) ? program.move(inputs[i], values[i])
                                                  : copy_into(inputs[i], values[i]);
    }
    std::vector<Tensor> results(compiled.results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor& own = compiled.results[i];
      if (is_movable(own)) program.move(own, results[i] = at::detail::empty_cpu(own.sizes(), own.scalar_type()));
    }
    compiled.start.save();
    if (!program.run()) return compiled.start.restore(), std::nullopt;
    ++compiled.runs;
    replayed();
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i].defined()) results[i] = fresh_copy(compiled.results[i]);
    }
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
    return compiled_->results;
  }

  const std::vector<Tensor>& record() {
    if (device_) return capture(*device_);
    reset({});
    ++report_.recordings;
    Recorder recorder;
    std::vector<Tensor> results;
    {
      const Interception interception(recorder);
      results = body_();
    }
    std::optional<Recording> recording = recorder.finish(results);
    if (const auto device = recorder.device()) {
      // The recorder could not undo this run, so the next is the one to capture.
      --report_.recordings;
      if (DeviceGraph::factory(device->type()) == nullptr) {
        reset(fmt::format("this build has no graphs for {}; CUDA graphs need LibTorch 2.14 or later", device->str()));
      }
      device_ = device;
      return keep_eager(std::move(results));
    }
    if (!recording) {
      reset("the step cannot be recorded: " + recorder.reason());
      return keep_eager(std::move(results));
    }
    compile(std::move(*recording));
    // Even the first results come from the replay, so that they do not depend on when a recording was made.
    return replay_and_compare(std::move(results));
  }

  const std::vector<Tensor>& capture(at::Device device) {
    compiled_.reset();
    ++report_.recordings;
    auto [results, program, reason] = DeviceProgram::capture(body_, device);
    if (program == nullptr) {
      reset(fmt::format("the step cannot be captured on {}: {}", device.str(), reason));
      return keep_eager(std::move(results));
    }
    DeviceProgram& made = *program;
    compiled_ = std::make_unique<Compiled>(std::nullopt, std::move(program), made.results(),
                                           std::move(made.script().watches), std::move(made.script().start));
    listing_ = "a graph on " + device.str();
    return replay_and_compare(std::move(results));
  }

  void compile(Recording recording) {
    const Unrecorded unrecorded;
    Graph& graph = recording.graph;
    if (varying_) freeze_externals(graph, *varying_);
    optimize(graph);
    const std::vector<Stage> stages = schedule(graph, at::get_num_threads());
    compiled_ = std::make_unique<Compiled>(Program(graph, stages), nullptr, std::move(recording.results),
                                           std::move(recording.watches), std::move(recording.start));
    compiled_->is_single = varying_ && recording.computes_in_single;
    listing_ = replay::listing(graph, stages);
    report_.bytes = compiled_->program->bytes();
    for (const Node& node : graph.nodes) {
      if (node.kind == Kind::kLibrary) report_.library_calls.push_back(node.call->name());
    }
    if (!varying_ || draws() || !compiled_->start.tensors().empty()) return;
    release_unused(graph);
    compiled_->graph = std::move(graph);
  }

  /// The eager step has just given `expected`, starting from the saved checkpoint. Undoes it and replays.
  const std::vector<Tensor>& replay_and_compare(std::vector<Tensor> expected) {
    const Checkpoint after_eager = compiled_->start.now();
    {
      const Unrecorded unrecorded;
      for (Tensor& result : expected) {
        if (result.defined()) result = result.clone();  // it may be a view of something that the replay writes
      }
      compiled_->start.restore();
      if (compiled_->run()) {
        if (compiled_->gave(expected) && agree(compiled_->start.now().tensors(), after_eager.tensors())) {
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
    compiled_->probation_end = compiled_->runs + kProbationRuns;
    if (++report_.disagreements % kDisagreementsAllowed != 0) return;
    reset(
        fmt::format("replays disagreed with the eager step, the last {} runs after it was recorded. It reads something "
                    "that a recording cannot see, or is too ill-conditioned to check",
                    compiled_->runs));
  }

  Body body_;
  std::optional<std::vector<Tensor>> varying_;
  std::unique_ptr<Compiled> compiled_;
  std::optional<at::Device> device_;  // once a run has shown that the step needs one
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
