#include "replay/lockstep.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "replay/execute/listing.h"
#include "replay/optimize/passes.h"
#include "replay/optimize/points.h"
#include "replay/record/interception.h"
#include "replay/record/recorded_run.h"
#include "replay/rounding_noise.h"

namespace credence::replay {
namespace {

// For the elements of a block's largest buffer.
constexpr int64_t kCachedElements = 1 << 14;
constexpr int64_t kMostElements = 1 << 20;

int64_t bytes_of_point(const Tensor& one) { return one.defined() ? static_cast<int64_t>(one.nbytes()) : 0; }

int64_t parts_needed(int64_t total, int64_t each) { return (total + each - 1) / each; }

}  // namespace

Lockstep::Lockstep(Step::Body body, std::vector<Tensor> slots, std::span<const Tensor> shared, int64_t count,
                   int64_t threads)
    : body_(std::move(body)), slots_(std::move(slots)), threads_(threads) {
  if (is_observed()) return;
  RecordedRun run = record_run(body_);
  std::optional<Recording>& recording = run.recording;
  if (!recording || !recording->start.is_empty()) return;

  const Unrecorded unrecorded;
  Graph& graph = recording->graph;
  std::vector<Tensor> varying = slots_;
  varying.insert(varying.end(), shared.begin(), shared.end());
  freeze_externals(graph, varying);
  // Regrouping adds guards, which must be here before they are made those of single points.
  simplify(graph);
  regroup_products(graph);
  largest_ = largest_per_point(graph, slots_).value_or(kMostElements);
  if (2 * largest_ > kMostElements) return;

  results_ = std::move(recording->results);
  is_single_ = recording->computes_in_single;
  parameters_ = parameters_among(recording->watches);
  one_ = slots_;
  one_.insert(one_.end(), results_.begin(), results_.end());
  one_.push_back(at::ones({}, at::kDouble));
  report_guards(graph, slots_, one_.back());
  point_graph_ = std::move(graph);
  compile(count);
  first_check_ = compare([&] { return run.results; });
}

int64_t Lockstep::width_for(int64_t count) const {
  constexpr int64_t kWholeVectors = 16;
  const int64_t most = std::min(std::clamp<int64_t>(kCachedElements / largest_, 32, 256), kMostElements / largest_);
  const int64_t even = std::max<int64_t>(parts_needed(count, parts_needed(count, most)), 2);
  return even < kWholeVectors ? even : parts_needed(even, kWholeVectors) * kWholeVectors;
}

std::vector<Tensor> Lockstep::new_blocks() const {
  std::vector<Tensor> blocks;
  for (const Tensor& one : one_) {
    Dims sizes = {width_};
    if (one.defined()) sizes.append(one.sizes().begin(), one.sizes().end());
    // A result that is a plain number is never written.
    blocks.push_back(one.defined() ? at::empty(sizes, at::dtype(one.scalar_type())).copy_(one) : one);
  }
  return blocks;
}

void Lockstep::compile(int64_t count) {
  const Unrecorded unrecorded;
  width_ = width_for(count);
  threads_in_block_ = threads_ == 0 && count <= width_ ? at::get_num_threads() : 1;
  std::vector<Tensor> blocks = new_blocks();
  block_graph_ = point_graph_;
  add_point_dimension(block_graph_, one_, blocks, width_);
  optimize(block_graph_);
  release_unused(block_graph_);
  lanes_.clear();
  lanes_.push_back({std::move(blocks), Program(block_graph_, schedule(block_graph_, threads_in_block_))});
}

void Lockstep::add_lane() {
  const Unrecorded unrecorded;
  std::vector<Tensor> blocks = new_blocks();
  Graph graph = block_graph_;
  rebind(graph, lanes_.front().blocks, blocks);
  lanes_.push_back({std::move(blocks), Program(graph, schedule(graph, threads_in_block_))});
}

bool Lockstep::run_block(const Lane& lane, std::span<const void* const> inputs, int64_t first, int64_t count) const {
  for (size_t i = 0; i < slots_.size(); ++i) {
    const int64_t bytes = bytes_of_point(slots_[i]);
    if (bytes == 0) continue;
    char* block = static_cast<char*>(lane.blocks[i].data_ptr());
    std::memcpy(block, static_cast<const char*>(inputs[i]) + (first * bytes), count * bytes);
    // A short block is filled with its first point, since stale ones might stop it.
    for (int64_t spare = count; spare < width_; ++spare) std::memcpy(block + (spare * bytes), block, bytes);
  }
  return lane.program.run();
}

std::vector<int64_t> Lockstep::run(std::span<const void* const> inputs, std::span<void* const> outputs, int64_t count) {
  if (width_for(count) > 2 * width_) compile(count);
  const int64_t blocks = parts_needed(count, width_);
  const int64_t lanes = std::min<int64_t>(blocks, threads_ == 0 ? at::get_num_threads() : threads_);
  while (std::ssize(lanes_) < lanes) add_lane();

  std::vector<std::vector<int64_t>> left(lanes);
  std::atomic<int64_t> next = 0;
  const auto work = [&](int64_t index, int64_t /*end*/) {
    const Lane& lane = lanes_[index];
    const double* held = lane.blocks.back().const_data_ptr<double>();
    for (int64_t first = width_ * next++; first < count; first = width_ * next++) {
      const int64_t length = std::min(width_, count - first);
      const bool has_run = run_block(lane, inputs, first, length);
      for (int64_t i = 0; i < length; ++i) {
        if (!has_run || held[i] != 1) left[index].push_back(first + i);
      }
      for (size_t i = 0; i < results_.size(); ++i) {
        const int64_t bytes = bytes_of_point(results_[i]);
        if (bytes == 0 || outputs[i] == nullptr) continue;
        std::memcpy(static_cast<char*>(outputs[i]) + (first * bytes), lane.blocks[slots_.size() + i].const_data_ptr(),
                    length * bytes);
      }
    }
  };
  // Every lane computes the same, so it does not matter which takes a block.
  lanes == 1 ? work(0, 1) : at::parallel_for(0, lanes, 1, work);
  for (int64_t i = 1; i < lanes; ++i) left[0].insert(left[0].end(), left[i].begin(), left[i].end());
  std::ranges::sort(left[0]);
  return std::move(left[0]);
}

Lockstep::Check Lockstep::check() { return compare(body_); }

Lockstep::Check Lockstep::compare(const Step::Body& expected) {
  std::vector<const void*> inputs(slots_.size());
  std::ranges::transform(slots_, inputs.begin(), [](const Tensor& slot) { return slot.const_data_ptr(); });
  const Lane& lane = lanes_.front();
  if (!run_block(lane, inputs, 0, 1) || *lane.blocks.back().const_data_ptr<double>() != 1) return Check::kTripped;
  const std::vector<Tensor> eager = expected();
  const Unrecorded unrecorded;
  std::vector<Tensor> replayed;
  for (const Tensor& block : std::span(lane.blocks).subspan(slots_.size(), results_.size()))
    replayed.push_back(block.defined() ? block[width_ - 1] : block);
  std::vector<Tensor> parameters = parameters_;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const auto is_slot = [&](const Tensor& parameter) { return parameter.is_alias_of(slots_[i]); };
    std::ranges::replace_if(parameters, is_slot, lane.blocks[i]);
  }
  const bool agrees = agree_within_rounding_noise(lane.program, {}, parameters, replayed, eager, is_single_);
  return agrees ? Check::kAgrees : Check::kDiffers;
}

std::string Lockstep::listing() const {
  return replay::listing(block_graph_, schedule(block_graph_, threads_in_block_));
}

}  // namespace credence::replay
