#include "replay/device/device_program.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cstring>

#include "replay/device/device_graph.h"
#include "replay/device/digest.h"
#include "replay/device/rehearsal.h"
#include "replay/graph/library_call.h"

namespace credence::replay {
namespace {

constexpr const char* kStrays = "it does not run the same operations each time";

/// Takes a step through its script while the device only keeps the kernels, so that no value can be read.
class ScriptFollower final : public Interposer {
 public:
  explicit ScriptFollower(const Script& script) : script_(script) {}

  void call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack, Kernel kernel) override {
    const c10::FunctionSchema& schema = op.schema();
    const std::span arguments = std::span(stack).last(schema.arguments().size());
    if (!uploaded_by(op, arguments).defined()) {
      bound_index(schema, arguments);
      if (schema.name() == "aten::where") move_numbers_to_device(arguments);
      return kernel();
    }
    TORCH_CHECK(uploads_ < script_.uploads.size(), kStrays);
    const Tensor& staged = script_.uploads[uploads_++].copy;
    Tensor result = schema.is_mutable() ? arguments.front().toTensor().copy_(staged) : staged.clone();
    stack.resize(stack.size() - arguments.size());
    stack.emplace_back(std::move(result));
  }

  bool branch(const Tensor& condition, bool guard_if_false) override {
    TORCH_CHECK(answers_ < script_.answers.size(), kStrays);
    const bool answer = script_.answers[answers_++];
    if (answer || guard_if_false) guards_.push_back(answer ? condition.all() : condition.all().logical_not_());
    return answer;
  }

  void read_on_host(const Tensor& /*tensor*/) override {}
  void give_up(std::string reason) override { TORCH_CHECK(false, reason); }

  std::vector<Tensor> take_guards() {
    TORCH_CHECK(answers_ == script_.answers.size() && uploads_ == script_.uploads.size(), kStrays);
    return std::move(guards_);
  }

 private:
  /// A graph runs on past a guard that has tripped, and an index out of range would end all use of the device.
  void bound_index(const c10::FunctionSchema& schema, std::span<c10::IValue> arguments) {
    if (guards_.empty() || arguments.size() < 3 || schema.arguments()[1].name() != "dim" ||
        schema.arguments()[2].name() != "index" || !arguments[2].isTensor() || arguments[2].toTensor().is_cpu()) {
      return;
    }
    const Tensor index = arguments[2].toTensor();
    const Tensor& indexed = arguments[0].toTensor();
    if (indexed.dim() == 0) return;
    arguments[2] = index.clamp(0, indexed.size(arguments[1].toInt()) - 1);
    guards_.push_back((arguments[2].toTensor() == index).all());
  }

  /// where() would copy them there, and wait.
  static void move_numbers_to_device(std::span<c10::IValue> arguments) {
    const std::vector<Tensor> given = tensors_in(arguments);
    const auto on_device = std::ranges::find_if_not(given, &Tensor::is_cpu);
    for (size_t i = 0; i < 3 && on_device != given.end(); ++i) {
      const at::ScalarType dtype = i == 0 ? at::kBool : at::result_type(given[1], given[2]);
      if (given[i].is_cpu()) arguments[i] = at::full({}, given[i].item(), on_device->options().dtype(dtype));
    }
  }

  const Script& script_;
  size_t answers_ = 0;
  size_t uploads_ = 0;
  std::vector<Tensor> guards_;
};

std::vector<Tensor> run_through(Interposer& interposer, const Step::Body& body) {
  const Interposition interposition(interposer);
  std::vector<Tensor> results = body();
  // History would keep autograd's nodes for the parameters alive, and with them the stream that they were made on.
  for (Tensor& result : results) {
    if (result.defined()) result = result.detach();
  }
  return results;
}

/// The graph of the kernels that LibTorch launches for an eager step.
class CapturedProgram final : public DeviceProgram {
 public:
  CapturedProgram(const Step::Body& body, at::Device where, Script script, const CaptureStream& stream)
      : DeviceProgram(where, {}, std::move(script.watches), std::move(script.start)), script_(std::move(script)) {
    bytes = script_.bytes;
    listing = "a graph of LibTorch's kernels on " + device.str();
    graph_ = stream.capture(start.generators(), [&] {
      ScriptFollower follower(script_);
      results = run_through(follower, body);
      const Unrecorded unrecorded;
      for (Tensor& result : results) {
        if (result.defined()) result = result.clone(at::MemoryFormat::Contiguous);
      }
      digest_ = pack_digest(results, follower.take_guards());
    });
  }

  std::optional<Digest> run() override {
    const auto has_changed = [](const HostCopy& each) {
      return std::memcmp(each.source.const_data_ptr(), each.copy.const_data_ptr(), each.copy.nbytes()) != 0;
    };
    if (std::ranges::any_of(script_.frozen, has_changed)) return std::nullopt;
    const Unrecorded unrecorded;
    const c10::DeviceGuard on_device(device);
    // The read below waits for these copies too, so the caller may change their sources after it.
    for (const auto& [source, staged] : script_.uploads) {
      if (source.defined()) staged.copy_(source, /*non_blocking=*/true);
    }
    graph_->replay();
    return read_digest(digest_, results);
  }

 private:
  Script script_;
  std::unique_ptr<DeviceGraph> graph_;
  Tensor digest_;
};

}  // namespace

CaptureAttempt capture_step(const Step::Body& body, at::Device device) {
  const CaptureStream stream(device);
  // The eager run is also the warm-up, in which libraries set themselves up for this thread and stream.
  CaptureAttempt attempt;
  Rehearsal rehearsal(device);
  attempt.eager_results = run_through(rehearsal, body);
  std::optional<Script> script = rehearsal.finish(attempt.eager_results);
  attempt.reason = rehearsal.reason();
  try {
    if (script) attempt.program = std::make_unique<CapturedProgram>(body, device, std::move(*script), stream);
  } catch (const std::exception& error) {
    attempt.reason = "the capture failed: " + first_line(error);
    attempt.may_fuse = !attempt.reason.ends_with(kStrays);
  }
  return attempt;
}

}  // namespace credence::replay
