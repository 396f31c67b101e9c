#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/util/FunctionRef.h>

#include <functional>
#include <span>

// All contact with the dispatcher's internals is behind this header.
namespace credence::replay {

class Recorder;

/// While this lives, autograd works on this thread, and not on one for each device, where it would go unseen.
class AutogradHere {
 public:
  AutogradHere();
  AutogradHere(const AutogradHere&) = delete;
  AutogradHere& operator=(const AutogradHere&) = delete;
  ~AutogradHere();

 private:
  bool used_threads_;
};

/// While this lives, the ATen operations of this thread, autograd's included, are shown to `recorder`.
class Interception {
 public:
  explicit Interception(Recorder& recorder);
  Interception(const Interception&) = delete;
  Interception& operator=(const Interception&) = delete;
  ~Interception();

  /// The recorder that sees this thread's operations now, or null.
  static Recorder* recorder();

 private:
  c10::impl::IncludeDispatchKeyGuard mode_;
  AutogradHere autograd_;
};

/// Stands between a step on a device and its kernels. What it does itself goes unseen.
class Interposer {
 public:
  using Kernel = c10::function_ref<void()>;

  virtual ~Interposer() = default;
  /// `kernel` replaces the arguments at the end of `stack` with the results.
  virtual void call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack, Kernel kernel) = 0;
  /// Whether all of a condition on the device is true.
  virtual bool branch(const at::Tensor& condition, bool guard_if_false) = 0;
  /// The step reads a CPU tensor through a pointer.
  virtual void read_on_host(const at::Tensor& tensor) = 0;
  /// The step does something that a graph would not repeat.
  virtual void give_up(std::string reason) = 0;
};

/// While this lives, the ATen operations of this thread, autograd's included, go through `interposer`.
class Interposition {
 public:
  explicit Interposition(Interposer& interposer);
  Interposition(const Interposition&) = delete;
  Interposition& operator=(const Interposition&) = delete;
  ~Interposition();

  /// This thread's, or null.
  static Interposer* interposer();

 private:
  c10::impl::IncludeDispatchKeyGuard mode_;
  AutogradHere autograd_;
};

/// Whether a recording or a trace is under way on this thread. It must see the operations, so nothing may be replayed.
bool is_observed();

/// While this lives, `notify` is called before each of this thread's ATen operations that may draw from a generator.
class DrawWatcher {
 public:
  explicit DrawWatcher(std::function<void()> notify);
  DrawWatcher(const DrawWatcher&) = delete;
  DrawWatcher& operator=(const DrawWatcher&) = delete;
  ~DrawWatcher();

 private:
  std::function<void()> previous_;
  c10::impl::IncludeDispatchKeyGuard mode_;
};

/// While this lives, `inspect` gets the arguments of each of this thread's ATen operations before it runs, and of those
/// that it calls in turn. It may change them, or throw.
class ArgumentWatcher {
 public:
  using Inspect = std::function<void(const c10::FunctionSchema&, std::span<c10::IValue>)>;

  explicit ArgumentWatcher(Inspect inspect);
  ArgumentWatcher(const ArgumentWatcher&) = delete;
  ArgumentWatcher& operator=(const ArgumentWatcher&) = delete;
  ~ArgumentWatcher();

 private:
  Inspect previous_;
  c10::impl::IncludeDispatchKeyGuard mode_;
};

/// While this lives, operations reach their kernels unseen by a recorder, autograd or TorchScript's tracer.
class Unrecorded {
 public:
  Unrecorded();

 private:
  c10::impl::ExcludeDispatchKeyGuard exclusion_;
};

}  // namespace credence::replay
