#include "replay/record/interception.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/jit/frontend/tracer.h>
#include <torch/library.h>

#include <set>
#include <string_view>

#include "replay/record/recorder.h"

namespace credence::replay {
namespace {

// This key lies below autograd, so backward formulas and the copies that autograd makes are seen, and above
// BackendSelect, so factories are too. LibTorch registers nothing for it; if another library has, we do not record.
constexpr auto kModeKey = c10::DispatchKey::Fake;

thread_local Recorder* active_recorder = nullptr;
thread_local Interposer* active_interposer = nullptr;
thread_local std::function<void()> on_draw;
thread_local ArgumentWatcher::Inspect on_arguments;

/// Whether the operation's kernel only calls other operations, which are better recorded one by one.
bool is_composite(const c10::OperatorHandle& op) {
  static const std::set<std::string_view> kExplicit = {"aten::slice_backward",    "aten::select_backward",
                                                       "aten::diagonal_backward", "aten::constant_pad_nd",
                                                       "aten::diag_embed",        "aten::repeat"};
  if (op.hasKernelForDispatchKey(c10::DispatchKey::CPU) || op.hasKernelForDispatchKey(c10::DispatchKey::CUDA))
    return false;
  return op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) ||
         kExplicit.contains(op.schema().name());
}

void intercept(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  const c10::DispatchKeySet below = keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kModeKey);
  if (on_draw && op.hasTag(at::Tag::nondeterministic_seeded) && !is_composite(op)) on_draw();
  if (on_arguments) on_arguments(op.schema(), std::span(*stack).last(op.schema().arguments().size()));
  if (active_interposer != nullptr && !is_composite(op)) {
    const Unrecorded unrecorded;
    return active_interposer->call(op, *stack, [&] { op.redispatchBoxed(below, stack); });
  }
  Recorder* recorder = active_recorder;
  if (recorder != nullptr) recorder->note_autograd_node();
  if (recorder == nullptr || recorder->has_given_up() || is_composite(op)) return op.redispatchBoxed(below, stack);

  const Unrecorded unrecorded;
  const c10::FunctionSchema& schema = op.schema();
  const std::vector<c10::IValue> arguments(stack->end() - std::ssize(schema.arguments()), stack->end());
  recorder->before(op, arguments);
  try {
    op.redispatchBoxed(below, stack);
  } catch (...) {
    recorder->give_up(schema.name() + " threw an exception");  // the step may catch it and branch
    throw;
  }
  if (!recorder->has_given_up()) recorder->after(op, arguments, std::span(*stack).last(schema.returns().size()));
}

const bool kRegistered = [] {
  if (c10::Dispatcher::singleton().hasBackendFallbackForDispatchKey(kModeKey)) return false;
  static torch::Library library(torch::Library::IMPL, "_", kModeKey, __FILE__, __LINE__);
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&intercept>());
  return true;
}();

}  // namespace

AutogradHere::AutogradHere() : used_threads_(c10::AutogradState::get_tls_state().get_multithreading_enabled()) {
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
}

AutogradHere::~AutogradHere() { c10::AutogradState::get_tls_state().set_multithreading_enabled(used_threads_); }

Interception::Interception(Recorder& recorder)
    : mode_(kRegistered ? c10::DispatchKeySet(kModeKey) : c10::DispatchKeySet()) {
  if (!kRegistered) recorder.give_up("another library has taken the dispatch key that recording needs");
  if (c10::impl::tls_is_dispatch_key_excluded(kModeKey)) recorder.give_up("the dispatch key for recording is off");
  active_recorder = &recorder;
}

Interception::~Interception() { active_recorder = nullptr; }

Recorder* Interception::recorder() { return active_recorder; }

// A step is known to be on a device only after an Interception has seen it, so the key is ours.
Interposition::Interposition(Interposer& interposer) : mode_(kModeKey) { active_interposer = &interposer; }

Interposition::~Interposition() { active_interposer = nullptr; }

Interposer* Interposition::interposer() { return active_interposer; }

bool is_observed() {
  return active_recorder != nullptr || active_interposer != nullptr || torch::jit::tracer::isTracing();
}

DrawWatcher::DrawWatcher(std::function<void()> notify)
    : previous_(std::exchange(on_draw, std::move(notify))),
      mode_(kRegistered ? c10::DispatchKeySet(kModeKey) : c10::DispatchKeySet()) {}

DrawWatcher::~DrawWatcher() { on_draw = std::move(previous_); }

ArgumentWatcher::ArgumentWatcher(Inspect inspect)
    : previous_(std::exchange(on_arguments, std::move(inspect))),
      mode_(kRegistered ? c10::DispatchKeySet(kModeKey) : c10::DispatchKeySet()) {}

ArgumentWatcher::~ArgumentWatcher() { on_arguments = std::move(previous_); }

Unrecorded::Unrecorded()
    : exclusion_(c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                 c10::DispatchKeySet({kModeKey, c10::DispatchKey::Tracer})) {}

}  // namespace credence::replay
