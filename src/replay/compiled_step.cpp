#include "replay/compiled_step.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <algorithm>

#include "replay/agreement.h"
#include "replay/copies.h"
#include "replay/execute/listing.h"
#include "replay/graph/library_call.h"
#include "replay/optimize/passes.h"
#include "replay/record/interception.h"
#include "replay/rounding_noise.h"

namespace credence::replay {

CompiledStep::CompiledStep(Recording recording, const std::optional<std::vector<Tensor>>& varying)
    : results_(std::move(recording.results)),
      watches_(std::move(recording.watches)),
      start_(std::move(recording.start)),
      is_single_(varying && recording.computes_in_single) {
  const Unrecorded unrecorded;
  Graph& graph = recording.graph;
  if (varying) freeze_externals(graph, *varying);
  optimize(graph);
  const std::vector<Stage> stages = schedule(graph, at::get_num_threads());
  program_.emplace(graph, stages);
  listing_ = replay::listing(graph, stages);
  for (const Node& node : graph.nodes) {
    if (node.kind == Kind::kLibrary) library_calls_.push_back(node.call->name());
  }
  if (!varying || !start_.is_empty()) return;
  release_unused(graph);
  graph_ = std::move(graph);
}

CompiledStep::CompiledStep(std::unique_ptr<DeviceProgram> program)
    : device_program_(std::move(program)),
      results_(device_program_->results),
      watches_(std::move(device_program_->watches)),
      start_(std::move(device_program_->start)),
      library_calls_(device_program_->library_calls),
      listing_(device_program_->listing) {}

std::unique_ptr<CompiledStep> CompiledStep::copy(std::span<const Tensor> from, std::span<const Tensor> to) const {
  if (!graph_) return nullptr;
  std::unique_ptr<CompiledStep> other(new CompiledStep);
  other->results_.resize(results_.size());
  std::ranges::transform(results_, other->results_.begin(), fresh_copy);
  Graph graph = *graph_;
  rebind(graph, from, to);
  rebind(graph, results_, other->results_);
  other->program_.emplace(graph, schedule(graph, at::get_num_threads()));
  other->watches_ = watches_;
  other->is_single_ = is_single_;
  other->library_calls_ = library_calls_;
  return other;
}

bool CompiledStep::is_movable(const Tensor& own) const {
  return own.defined() && is_large(own) && program_->can_move(own.const_data_ptr());
}

bool CompiledStep::gains_in_place(std::span<const Tensor> inputs) const {
  const auto moves = [&](const Tensor& own) { return is_movable(own); };
  return program_ && (std::ranges::any_of(inputs, moves) || std::ranges::any_of(results_, moves));
}

std::optional<std::vector<Tensor>> CompiledStep::run_in_place(std::span<const Tensor> inputs,
                                                              std::span<const Tensor> values) {
  Program program = *program_;  // a copy, so that nothing need be moved back
  for (size_t i = 0; i < inputs.size(); ++i)
    is_movable(inputs[i]) && is_flat(values[i]) ? program.move(inputs[i], values[i]) : copy_into(inputs[i], values[i]);
  std::vector<Tensor> results(results_.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& own = results_[i];
    if (is_movable(own)) program.move(own, results[i] = at::detail::empty_cpu(own.sizes(), own.scalar_type()));
  }
  start_.save();
  if (!program.run()) return start_.restore(), std::nullopt;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].defined()) results[i] = fresh_copy(results_[i]);
  }
  return results;
}

bool CompiledStep::gave(const std::vector<Tensor>& eager) const {
  if (!program_) return agree(results_, eager, is_single_);
  return agree_within_rounding_noise(*program_, start_, parameters_among(watches_), results_, eager, is_single_);
}

bool CompiledStep::is_current() const {
  return grad_mode_ == at::GradMode::is_enabled() && std::ranges::all_of(watches_, &Watch::is_unchanged);
}

}  // namespace credence::replay
