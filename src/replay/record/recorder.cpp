#include "replay/record/recorder.h"

#include <ATen/ATen.h>
#include <ATen/MemoryOverlap.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>
#include <torch/csrc/autograd/graph_task.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <set>
#include <string_view>

#include "replay/graph/library_call.h"
#include "replay/record/interception.h"
#include "replay/record/rules.h"

namespace credence::replay {
namespace {

/// A guard reads this many elements sooner than two folds would.
constexpr int64_t kShortGuard = 24;

bool allocates_only(const std::string& name) {
  static const std::set<std::string_view> kNames = {"aten::empty", "aten::empty_strided", "aten::empty_like",
                                                    "aten::new_empty", "aten::new_empty_strided"};
  return kNames.contains(name);
}

bool is_plain(const Tensor& tensor) {
  return tensor.layout() == at::kStrided && tensor.has_storage() && !tensor.is_quantized() && !tensor.is_nested() &&
         !tensor.is_conj() && !tensor.is_neg() && !tensor._is_zerotensor();
}

/// Numbers and empty tensors have no contents to follow.
bool has_contents(const Tensor& tensor) { return !is_number(tensor) && tensor.numel() > 0; }

}  // namespace

bool writes_to(const c10::FunctionSchema& schema, size_t index) {
  const c10::Argument& argument = schema.arguments()[index];
  if (argument.alias_info() != nullptr && argument.alias_info()->isWrite()) return true;
  // Batch normalisation updates its statistics, though its schema does not say so.
  return schema.name().find("batch_norm") != std::string::npos && schema.name().find("backward") == std::string::npos &&
         argument.name().starts_with("running_");
}

bool shape_depends_on_data(const c10::OperatorHandle& op, Recorder::Values arguments) {
  if (op.schema().name() != "aten::index") return op.hasTag(at::Tag::dynamic_output_shape);
  return std::ranges::any_of(tensors_in(arguments.subspan(1)), [](const Tensor& index) {
    return index.scalar_type() == at::kBool || index.scalar_type() == at::kByte;
  });
}

bool returns_contents(const c10::FunctionSchema& schema, Recorder::Values returned) {
  if (schema.name() == "aten::is_same_size") return false;
  return std::ranges::any_of(returned, [](const c10::IValue& value) { return value.isScalar() || value.isIntList(); });
}

bool is_setting_grad() {
  return dynamic_cast<const torch::autograd::AccumulateGrad*>(torch::autograd::get_current_node().get()) != nullptr;
}

void Recorder::note_device(at::Device device) {
  if (device.is_cpu() || device == home_ || has_given_up()) return;
  device_ = device;
  give_up("it runs on " + device.str());
}

void Recorder::give_up(std::string reason) {
  if (!has_given_up()) reason_ = std::move(reason);
}

void Recorder::note_autograd_node() {
  const auto node = torch::autograd::get_current_node();
  has_spent_history_ = has_spent_history_ || (node != nullptr && !torch::autograd::get_current_graph_task_keep_graph());
  if (!is_setting_grad()) return;
  give_up(
      "it calls backward(), and a replay cannot set grad(); use torch::autograd::grad, or compile(optimizer, "
      "function)");
}

void Recorder::meet(const Tensor& tensor) {
  note_device(tensor.device());
  if (has_given_up() || !is_plain(tensor)) return give_up("only dense tensors are replayed");
  if (!is_number(tensor) && !tensors_.meet(tensor)) give_up("it views one storage as two dtypes");
}

void Recorder::prepare_to_read(const Tensor& tensor) {
  meet(tensor);
  if (!has_given_up() && has_contents(tensor)) tensors_.capture_if_unwritten(tensor);
}

void Recorder::before(const c10::OperatorHandle& op, Values arguments) {
  const c10::FunctionSchema& schema = op.schema();
  const bool reshapes = op.hasTag(at::Tag::inplace_view) || schema.name().starts_with("aten::resize");
  // Until something reads it, storage from empty() may still be filled through a pointer.
  const bool reads = !reshapes && !allocates_only(schema.name()) && !(schema.hasAnyAliasInfo() && !schema.is_mutable());
  Generator generator;
  for (const c10::IValue& argument : arguments) {
    if (argument.isGenerator()) generator = argument.toGenerator();
  }
  if (op.hasTag(at::Tag::nondeterministic_seeded)) recording_.start.track(resolve(generator, home_));
  for (size_t i = 0; i < arguments.size() && !has_given_up(); ++i) {
    for (const Tensor& tensor : tensors_in(arguments.subspan(i, 1))) {
      reads ? prepare_to_read(tensor) : meet(tensor);
      if (has_given_up()) return;
      if (!writes_to(schema, i) || !tensors_.is_external(tensor)) continue;
      if (reshapes) return give_up(schema.name() + " reshapes, in place, a tensor from outside the step");
      recording_.start.track(tensors_.external_memory(tensor));
    }
  }
  if (schema.name() == "aten::set_") return give_up("it replaces a tensor's storage");
  if (shape_depends_on_data(op, arguments)) return give_up("the shape of " + schema.name() + " depends on the data");
}

void Recorder::after(const c10::OperatorHandle& op, Values arguments, Values returned) {
  const c10::FunctionSchema& schema = op.schema();
  if (returns_contents(schema, returned)) {
    return give_up("it reads a tensor's value into C++, with item() or the like (" + schema.name() + ")");
  }
  const std::vector<Tensor> results = tensors_in(returned);
  for (const Tensor& result : results) {
    note_device(result.device());
    if (has_given_up() || !is_plain(result)) return give_up("only dense tensors are replayed");
    if (tensors_.has_outgrown(result)) return give_up(schema.name() + " grows a tensor in place");
    tensors_.made(result);
  }
  if (op.hasTag(at::Tag::inplace_view) || schema.name().starts_with("aten::resize")) return;
  if (!returned.empty()) {
    const auto is_view = [&](const Tensor& result) { return tensors_.knows(result); };
    if (!schema.is_mutable() && std::ranges::all_of(results, is_view)) return;
    if (allocates_only(schema.name()) || std::ranges::none_of(results, has_contents)) {
      for (const Tensor& result : results) {
        if (!is_view(result)) tensors_.reserve(result);
      }
      return;
    }
  }
  for (const Tensor& result : results) recording_.computes_in_single |= result.scalar_type() == at::kFloat;
  if (!lower({recording_.graph, tensors_, op, arguments, results})) record_library_call(op, arguments, results);
}

void Recorder::record_library_call(const c10::OperatorHandle& op, Values arguments,
                                   const std::vector<Tensor>& results) {
  Node node{.kind = Kind::kLibrary, .operands = {}};
  LibraryCall::Slots slots;
  const auto add_operand = [&](View view) {
    node.operands.push_back(std::move(view));
    return static_cast<int>(node.operands.size()) - 1;
  };
  const std::vector<Tensor> tensors = tensors_in(arguments);
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (const Tensor& tensor : tensors_in(arguments.subspan(i, 1))) {
      const bool written = writes_to(op.schema(), i) && has_contents(tensor);
      slots.arguments.push_back(written ? add_operand(tensors_.modify(tensor)) : LibraryCall::kKeep);
    }
  }
  for (const Tensor& result : results) {
    const bool is_argument = std::ranges::any_of(tensors, [&](const Tensor& t) { return t.is_alias_of(result); });
    if (!is_argument && (tensors_.knows(result) || at::has_internal_overlap(result) == at::MemOverlap::Yes)) {
      return give_up("the results of " + op.schema().name() + " share memory");
    }
    const bool fresh = !is_argument && has_contents(result);
    if (!is_argument && !fresh) tensors_.reserve(result);
    slots.results.push_back(fresh ? add_operand(tensors_.overwrite(result, result.scalar_type())) : LibraryCall::kKeep);
  }
  node.results = static_cast<int>(node.operands.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (slots.arguments[i] == LibraryCall::kKeep && has_contents(tensors[i])) {
      slots.arguments[i] = add_operand(tensors_.read_exact(tensors[i]));
    }
  }
  node.call = std::make_shared<LibraryCall>(op, arguments, std::move(slots));
  recording_.graph.nodes.push_back(std::move(node));
}

void Recorder::noise(const Tensor& noise, const at::Generator& generator, bool uniform) {
  if (has_given_up()) return;
  recording_.start.track(generator);
  const View view = tensors_.overwrite(noise, noise.scalar_type());
  recording_.graph.nodes.push_back(
      {.kind = Kind::kNoise, .operands = {view}, .uniform = uniform, .generator = generator});
}

void Recorder::branch(const Tensor& condition, bool answer) {
  prepare_to_read(condition);
  if (has_given_up() || !has_contents(condition)) return;
  Graph& graph = recording_.graph;
  View view = tensors_.read(condition);
  if (!is_real(graph.of(view).dtype)) view = graph.cast(view, at::kFloat);
  graph.guard(graph.fold(simd::Fold::kMin, {view}, view.dims()), answer ? 1 : 0, answer ? 1 : 0);
}

void Recorder::assume_between(const Tensor& x, double low, double high) {
  prepare_to_read(x);
  if (!kernel_type(x.scalar_type())) give_up("it checks a tensor whose dtype is not one that is replayed");
  if (has_given_up() || !has_contents(x)) return;
  Graph& graph = recording_.graph;
  View view = tensors_.read(x);
  if (!is_real(graph.of(view).dtype)) view = graph.cast(view, at::kDouble);
  if (low == -HUGE_VAL && high == HUGE_VAL && view.numel() > kShortGuard) return graph.guard_finite(view);
  // A guard's bounds are inclusive. They avoid subnormal numbers, which some programs flush to zero.
  const auto inside = [single = graph.of(view).dtype == at::kFloat](double bound, double towards) -> double {
    if (bound == 0) return std::copysign(single ? FLT_MIN : DBL_MIN, towards);
    if (!single) return std::nextafter(bound, towards);
    const auto rounded = static_cast<float>(bound);
    const bool is_inside = towards > 0 ? rounded > bound : rounded < bound;
    return is_inside ? rounded : std::nextafter(rounded, static_cast<float>(towards));
  };
  const double least = inside(low, HUGE_VAL);
  const double greatest = inside(high, -HUGE_VAL);
  if (view.rank() <= 1 && view.numel() <= kShortGuard) return graph.guard(view, least, greatest);
  graph.guard(graph.fold(simd::Fold::kMin, {view}, view.dims()), least, greatest);
  graph.guard(graph.fold(simd::Fold::kMax, {view}, view.dims()), least, greatest);
}

/// from_blob() can give one piece of memory two storages, which the graph would take to be independent.
void Recorder::refuse_overlapping_writes() {
  const Graph& graph = recording_.graph;
  for (const Node& node : graph.nodes) {
    for (const View& view : node.outputs()) {
      const Buffer& written = graph.of(view);
      if (written.role != Role::kExternal) continue;
      const auto start = [](const Buffer& buffer) { return static_cast<const char*>(buffer.memory.const_data_ptr()); };
      const auto overlaps = [&](const Buffer& other) {
        return other.role == Role::kExternal && &other != &written &&
               start(other) < start(written) + written.memory.nbytes() &&
               start(written) < start(other) + other.memory.nbytes();
      };
      if (std::ranges::any_of(graph.buffers, overlaps)) return give_up("it writes to memory that two storages share");
    }
  }
}

std::optional<Recording> Recorder::finish(const std::vector<Tensor>& results) {
  const Unrecorded unrecorded;
  Graph& graph = recording_.graph;
  for (const Tensor& result : results) {
    if (result.defined()) prepare_to_read(result);
    if (result.defined() && !kernel_type(result.scalar_type())) give_up("a result's dtype is not one that is replayed");
    if (has_given_up()) return std::nullopt;
    recording_.results.push_back(result.defined() ? result.clone(at::MemoryFormat::Contiguous) : result);
    if (!result.defined() || !has_contents(result)) continue;
    const View view = graph.allocate(result.scalar_type(), Dims(result.sizes()), Role::kResult);
    graph.buffers.back().memory = recording_.results.back().view(-1);
    graph.copy(view, tensors_.read(result));
  }
  refuse_overlapping_writes();
  recording_.watches = tensors_.take_watches();
  if (std::ranges::any_of(recording_.watches, &Watch::may_dangle)) give_up("it reads a temporary made by from_blob()");
  if (has_given_up()) return std::nullopt;
  return std::move(recording_);
}

}  // namespace credence::replay
