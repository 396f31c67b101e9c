#include "replay/graph/library_call.h"

#include <ATen/ATen.h>

#include "replay/record/interception.h"

namespace credence::replay {

c10::IValue map_tensors(const c10::IValue& value, const std::function<Tensor(const Tensor&)>& replace) {
  if (value.isTensor() && value.toTensor().defined()) return replace(value.toTensor());
  if (!value.isList()) return value;
  c10::impl::GenericList list(value.toList().elementType());
  for (const c10::IValue& element : value.toListRef()) list.push_back(map_tensors(element, replace));
  return list;
}

std::vector<Tensor> tensors_in(std::span<const c10::IValue> values) {
  std::vector<Tensor> tensors;
  for (const c10::IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined()) tensors.push_back(value.toTensor());
    if (!value.isList()) continue;
    for (Tensor& tensor : tensors_in(value.toListRef())) tensors.push_back(std::move(tensor));
  }
  return tensors;
}

LibraryCall::LibraryCall(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments, Slots slots)
    : op_(op), slots_(std::move(slots)) {
  // A stand-in takes the place of each recorded tensor, so that its memory and autograd graph can go.
  const Tensor stand_in = at::empty({0});
  auto slot = slots_.arguments.begin();
  for (const c10::IValue& argument : arguments) {
    arguments_.push_back(map_tensors(argument, [&](const Tensor& t) { return *slot++ == kKeep ? t : stand_in; }));
  }
}

std::string LibraryCall::name() const { return op_.schema().name(); }

bool LibraryCall::is_deterministic() const {
  return name().starts_with("aten::") && !op_.hasTag(at::Tag::nondeterministic_seeded);
}

std::function<bool()> LibraryCall::bind(std::vector<Tensor> operands) const {
  std::vector<c10::IValue> arguments;
  auto slot = slots_.arguments.begin();
  const auto operand_for = [&](const Tensor& recorded) {
    const int index = *slot++;
    return index == kKeep ? recorded : operands[index];
  };
  arguments.reserve(arguments_.size());
  for (const c10::IValue& argument : arguments_) arguments.push_back(map_tensors(argument, operand_for));

  return [op = op_, arguments = std::move(arguments), operands = std::move(operands), slots = slots_.results] {
    const Unrecorded unrecorded;
    std::vector<c10::IValue> stack = arguments;
    try {
      op.callBoxed(stack);
    } catch (const std::exception&) {
      return false;  // the eager step that follows raises it again, where the caller can handle it
    }
    const std::vector<Tensor> results = tensors_in(stack);
    if (results.size() != slots.size()) return false;
    for (size_t i = 0; i < slots.size(); ++i) {
      if (slots[i] == kKeep) continue;
      if (results[i].sizes() != operands[slots[i]].sizes()) return false;
      operands[slots[i]].copy_(results[i]);
    }
    return true;
  };
}

}  // namespace credence::replay
