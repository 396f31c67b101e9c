#include "save/allowance.h"

#include <credence/core/error.h>
#include <credence/core/operand.h>
#include <credence/core/random.h>

namespace credence::saving {
namespace {

double elements_in(at::IntArrayRef shape) {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(std::max<int64_t>(size, 0));
  return count;
}

}  // namespace

Allowance::Allowance(const Archive& archive)
    : tensors_left_(1000 + std::ssize(archive.tensors)),
      operations_left_(100 * tensors_left_),
      generator_(make_generator(0)),
      seeds_(generator_),
      watcher_([this](const auto& schema, auto arguments) { inspect(schema, arguments); }) {
  // No parameter has elements of under two bytes.
  for (const auto& [name, tensor] : archive.tensors) most_elements_ += static_cast<double>(tensor.nbytes()) / 2;
}

void Allowance::check(at::IntArrayRef shape) const {
  require(elements_in(shape) <= most_elements_, "it asks for a tensor of shape {}, far more than the file holds",
          shape);
}

void Allowance::charge(at::IntArrayRef shape) {
  check(shape);
  elements_kept_ += elements_in(shape);
  require(elements_kept_ <= 2 * most_elements_,
          "the model asks for {:.0f} elements so far, far more than the file holds", elements_kept_);
}

void Allowance::charge_tensor(const Tensor& tensor) {
  charge(tensor.sizes());
  require(--tensors_left_ >= 0, "the model has far more tensors than the file holds");
}

void Allowance::inspect(const c10::FunctionSchema& schema, std::span<c10::IValue> arguments) {
  require(--operations_left_ >= 0, "making the model takes far more operations than it has tensors");
  // A result is as large as its stated size, or at most as large as its arguments broadcast.
  Shape broadcast;
  for (size_t i = 0; i < arguments.size(); ++i) {
    c10::IValue& value = arguments[i];
    const std::string& name = schema.arguments()[i].name();
    if (name == "generator" && value.isNone()) value = generator_;
    if (name == "size" && value.isIntList()) check(value.toIntVector());
    if ((name == "n" || name == "end" || name == "steps") && value.isInt() && schema.name() != "aten::slice")
      check(Shape(name == "n" ? 2 : 1, value.toInt()));  // eye, arange and linspace
    if (value.isTensor() && value.toTensor().defined())
      broadcast = broadcast_shapes(broadcast, value.toTensor().sizes()).value_or(broadcast);
  }
  check(broadcast);
  if (skips_fills_ && (schema.name() == "aten::uniform_" || schema.name() == "aten::normal_"))
    arguments[0] = arguments[0].toTensor().new_empty({0});
  if (schema.name() == "aten::mm" || schema.name() == "aten::bmm") {
    const at::IntArrayRef left = arguments[0].toTensor().sizes();
    check(concatenate(left.slice(0, left.size() - 1), {arguments[1].toTensor().size(-1)}));
  }
}

}  // namespace credence::saving
