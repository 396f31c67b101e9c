#include "replay/device/rehearsal.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "replay/copies.h"
#include "replay/device/digest.h"
#include "replay/graph/library_call.h"

namespace credence::replay {
namespace {

bool names_a_device(Recorder::Values arguments) {
  return !std::ranges::all_of(tensors_in(arguments), &Tensor::is_cpu) ||
         std::ranges::any_of(arguments, [](const c10::IValue& v) { return v.isDevice() && !v.toDevice().is_cpu(); });
}

}  // namespace

Tensor uploaded_by(const c10::OperatorHandle& op, Recorder::Values arguments) {
  const std::string& name = op.schema().name();
  if (name != "aten::_to_copy" && name != "aten::copy_") return {};
  const Tensor& source = arguments[name == "aten::copy_" ? 1 : 0].toTensor();
  return source.is_cpu() && names_a_device(arguments) ? source : Tensor();
}

void Rehearsal::give_up(std::string reason) {
  if (reason_.empty()) reason_ = std::move(reason);
}

Rehearsal::Origin& Rehearsal::meet(const Tensor& tensor, Origin if_new) {
  if (is_number(tensor)) if_new = Origin::kStep;
  const c10::Storage& storage = tensor.storage();
  const auto [entry, is_new_storage] =
      memories_.try_emplace(storage.unsafeGetStorageImpl(), Memory{storage.getWeakStorageImpl(), if_new});
  Origin& origin = entry->second.origin;
  if (is_new_storage && origin == Origin::kStep) script_.bytes += static_cast<int64_t>(storage.nbytes());
  const bool is_new = seen_.try_emplace(tensor.unsafeGetTensorImpl(), tensor.getIntrusivePtr()).second;
  if (is_new && origin != Origin::kStep && if_new != Origin::kStep) script_.watches.emplace_back(tensor);
  if (!tensor.is_cpu() && tensor.device() != device_) give_up("it uses more than one device");
  return origin;
}

void Rehearsal::read_on_host(const Tensor& tensor) {
  if (!reason_.empty() || meet(tensor) != Origin::kCaller) return;
  const Tensor memory = whole_storage(tensor);
  if (is_large(memory)) return give_up("it computes on the CPU, from a large tensor; move that to the device");
  meet(tensor) = Origin::kCallerAndKept;
  script_.frozen.push_back({memory, memory.clone()});
}

void Rehearsal::note_write(const Tensor& tensor) {
  Origin& origin = meet(tensor);
  if (origin == Origin::kStep) return;
  if (tensor.is_cpu()) return give_up("it writes to a tensor on the CPU");
  if (std::exchange(origin, Origin::kCallerAndKept) == Origin::kCaller) script_.start.track(whole_storage(tensor));
}

bool Rehearsal::branch(const Tensor& condition, bool /*guard_if_false*/) {
  if (reason_.empty()) meet(condition);
  return script_.answers.emplace_back(condition.all().item<bool>());
}

void Rehearsal::call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack, Kernel kernel) {
  const c10::FunctionSchema& schema = op.schema();
  const std::vector<c10::IValue> arguments(stack.end() - std::ssize(schema.arguments()), stack.end());
  if (reason_.empty()) before(op, arguments);
  try {
    kernel();
  } catch (...) {
    give_up(schema.name() + " threw an exception");
    throw;
  }
  if (reason_.empty()) after(op, arguments, std::span(stack).last(schema.returns().size()));
}

void Rehearsal::before(const c10::OperatorHandle& op, Recorder::Values arguments) {
  const c10::FunctionSchema& schema = op.schema();
  const std::string& name = schema.name();
  const bool is_on_device = names_a_device(arguments);
  if (is_setting_grad()) return give_up("it calls backward(), and a replay cannot set grad()");
  if (name == "aten::set_") return give_up("it replaces a tensor's storage");
  if (is_on_device && name.starts_with("credence::")) return give_up("it needs a function that only the CPU has");
  if (is_on_device && shape_depends_on_data(op, arguments))
    return give_up("the shape of " + name + " depends on the data");
  if (op.hasTag(at::Tag::nondeterministic_seeded)) {
    if (!is_on_device) return give_up("it draws on the CPU");
    const auto given = std::ranges::find_if(arguments, &c10::IValue::isGenerator);
    script_.start.track(given != arguments.end() ? given->toGenerator()
                                                 : at::globalContext().defaultGenerator(device_));
  }
  const bool is_view = schema.hasAnyAliasInfo() && !schema.is_mutable();
  const bool is_upload = uploaded_by(op, arguments).defined();
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (const Tensor& tensor : tensors_in(arguments.subspan(i, 1))) {
      if (tensor.layout() != at::kStrided || !tensor.has_storage()) return give_up("only dense tensors are replayed");
      const bool is_callers = meet(tensor) != Origin::kStep;
      if (writes_to(schema, i)) {
        if (is_callers && (op.hasTag(at::Tag::inplace_view) || name.starts_with("aten::resize")))
          return give_up(name + " reshapes, in place, a tensor from outside the step");
        note_write(tensor);
      }
      if (!tensor.is_cpu() || is_view || is_upload) continue;
      if (is_on_device && tensor.dim() > 0) return give_up(name + " is given a tensor that is on the CPU");
      read_on_host(tensor);
    }
  }
}

void Rehearsal::after(const c10::OperatorHandle& op, Recorder::Values arguments, Recorder::Values returned) {
  const std::vector<Tensor> results = tensors_in(returned);
  const bool is_download = returns_contents(op.schema(), returned) ||
                           std::ranges::any_of(results, [](const Tensor& t) { return t.is_cpu() && t.numel() > 0; });
  if (is_download && names_a_device(arguments))
    return give_up("it reads a tensor's value into C++, with item() or the like (" + op.schema().name() + ")");
  for (const Tensor& result : results) {
    if (result.layout() != at::kStrided || !result.has_storage()) return give_up("only dense tensors are replayed");
    meet(result, Origin::kStep);
  }
  if (const Tensor source = uploaded_by(op, arguments); source.defined()) {
    // An alias has no autograd history to keep alive.
    script_.uploads.push_back({meet(source) == Origin::kStep ? Tensor() : source.alias(), results.front().clone()});
  }
}

std::optional<Script> Rehearsal::finish(const std::vector<Tensor>& results) {
  if (!share_a_device(results)) give_up("its results are not all on the device");
  for (const Tensor& result : results) {
    if (result.defined() && reason_.empty()) meet(result);
  }
  if (std::ranges::any_of(script_.watches, &Watch::may_dangle)) give_up("it reads a temporary made by from_blob()");
  if (!reason_.empty()) return std::nullopt;
  return std::move(script_);
}

}  // namespace credence::replay
