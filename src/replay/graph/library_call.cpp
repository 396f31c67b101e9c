#include "replay/graph/library_call.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>

#include "replay/record/interception.h"

namespace credence::replay {
namespace {

/// The time of all replays' library calls, by operation, which it prints when the program ends.
class CallTimes {
 public:
  ~CallTimes() {
    std::vector<std::pair<std::string, Total>> rows(totals_.begin(), totals_.end());
    std::ranges::sort(rows, std::greater(), [](const auto& row) { return row.second.seconds; });
    const double whole = seconds_since(start_);
    fmt::println(stderr, "{:<44}{:>10}{:>12}{:>12}", "Run by ATen inside replays", "calls", "ms", "of the run");
    for (const auto& [name, total] : rows) {
      fmt::println(stderr, "{:<44}{:>10}{:>12.2f}{:>11.1f}%", name, total.calls, 1e3 * total.seconds,
                   100 * total.seconds / whole);
    }
  }

  std::function<bool()> timed(std::string name, std::function<bool()> call) {
    return [this, name = std::move(name), call = std::move(call)] {
      const Clock::time_point start = Clock::now();
      const bool succeeded = call();
      const double seconds = seconds_since(start);
      const std::scoped_lock lock(mutex_);
      Total& total = totals_[name];
      ++total.calls;
      total.seconds += seconds;
      return succeeded;
    };
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Total {
    int64_t calls = 0;
    double seconds = 0;
  };

  static double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

  Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  std::map<std::string, Total> totals_;
};

const std::unique_ptr<CallTimes> kCallTimes =
    std::getenv("CREDENCE_TIME_LIBRARY_CALLS") == nullptr ? nullptr : std::make_unique<CallTimes>();

}  // namespace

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

  std::function<bool()> call = [op = op_, arguments = std::move(arguments), operands = std::move(operands),
                                slots = slots_.results] {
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
  return kCallTimes ? kCallTimes->timed(name(), std::move(call)) : call;
}

}  // namespace credence::replay
