#include "replay/device/device_program.h"

#include <ATen/ATen.h>
#include <c10/core/StreamGuard.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "replay/device/digest.h"

namespace credence::replay {
namespace {

/// Takes a step through its script while the device only keeps the kernels, so that no value can be read.
class ScriptFollower final : public Interposer {
 public:
  explicit ScriptFollower(const Script& script) : script_(script) {}

  void call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack, Kernel kernel) override {
    const c10::FunctionSchema& schema = op.schema();
    const std::span arguments = std::span(stack).last(schema.arguments().size());
    if (!uploaded_by(op, arguments).defined()) {
      bound_index(schema, arguments);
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
  static constexpr const char* kStrays = "it does not run the same operations each time";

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

}  // namespace

DeviceProgram::Attempt DeviceProgram::capture(const Step::Body& body, at::Device device) {
  // The default stream cannot be captured. One other serves all steps in turn, since BLAS keeps memory for each.
  static std::mutex mutex;
  static std::unordered_map<at::Device, c10::Stream> streams;
  const std::scoped_lock lock(mutex);
  const c10::impl::VirtualGuardImpl runtime(device.type());
  const c10::Stream stream = streams.try_emplace(device, runtime.getStreamFromGlobalPool(device)).first->second;
  runtime.getStream(device).synchronize();
  const c10::StreamGuard on_stream(stream);

  // The eager run is also the warm-up, in which libraries set themselves up for this thread and stream.
  Attempt attempt;
  Rehearsal rehearsal(device);
  try {
    attempt.eager_results = run_through(rehearsal, body);
  } catch (...) {
    stream.synchronize();
    throw;
  }
  stream.synchronize();
  std::optional<Script> script = rehearsal.finish(attempt.eager_results);
  attempt.reason = rehearsal.reason();
  try {
    if (script) attempt.program.reset(new DeviceProgram(body, device, std::move(*script)));
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    attempt.reason = "the capture failed: " + std::string(message.substr(0, message.find('\n')));
  }
  stream.synchronize();
  return attempt;
}

DeviceProgram::DeviceProgram(const Step::Body& body, at::Device device, Script script)
    : device_(device), script_(std::move(script)), graph_(DeviceGraph::factory(device.type())()) {
  ScriptFollower follower(script_);
  std::exception_ptr failure;
  graph_->begin();
  try {
    results_ = run_through(follower, body);
    const Unrecorded unrecorded;
    for (Tensor& result : results_) {
      if (result.defined()) result = result.clone(at::MemoryFormat::Contiguous);
    }
    digest_ = pack_digest(results_, follower.take_guards());
  } catch (...) {
    failure = std::current_exception();
  }
  try {
    graph_->end();
  } catch (const std::exception&) {
    if (!failure) throw;  // or else it only echoes the first failure
  }
  if (failure) std::rethrow_exception(failure);
}

std::optional<Digest> DeviceProgram::run() {
  const auto has_changed = [](const HostCopy& each) {
    return std::memcmp(each.source.const_data_ptr(), each.copy.const_data_ptr(), each.copy.nbytes()) != 0;
  };
  if (std::ranges::any_of(script_.frozen, has_changed)) return std::nullopt;
  const Unrecorded unrecorded;
  const c10::DeviceGuard on_device(device_);
  // The read below waits for these copies too, so the caller may change their sources after it.
  for (const auto& [source, staged] : script_.uploads) {
    if (source.defined()) staged.copy_(source, /*non_blocking=*/true);
  }
  graph_->replay();
  return read_digest(digest_, results_);
}

}  // namespace credence::replay
