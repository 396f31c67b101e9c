#include "state_space/scan/problem.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

namespace credence::state_space::scan {
namespace {

int64_t offset_in(const std::vector<int64_t>& batch, const std::vector<int64_t>& strides, int64_t series) {
  int64_t offset = 0;
  for (int64_t dim = std::ssize(strides) - 1; dim >= 0 && series > 0; series /= batch[dim--]) {
    offset += (series % batch[dim]) * strides[dim];
  }
  return offset;
}

void append_gaps(std::vector<int64_t>& key, const Problem& problem, const Array& y) {
  for (int64_t t = 0; t < problem.steps; ++t) {
    for (int64_t i = 0; i < problem.observations; ++i) {
      if (!std::isfinite(y(t, i))) key.push_back((t * problem.observations) + i);
    }
  }
}

}  // namespace

int64_t Problem::offset(Slot slot, int64_t series) const {
  return offset_in(batch, fields[slot].batch_strides, series);
}

bool Problem::leads(int64_t series) const {
  for (int64_t dim = std::ssize(batch) - 1; dim >= 0; series /= batch[dim--]) {
    if (series % batch[dim] >= covariance_batch[dim]) return false;
  }
  return true;
}

Array Task::array(Slot slot, int64_t lane) const {
  Array array = problem.fields[slot].first;
  if (array) array.data += problem.offset(slot, series[lane]) + (copy * problem.fields[slot].copy_stride);
  return array;
}

std::vector<Array> Task::arrays(Slot slot) const {
  std::vector<Array> all(problem.has(slot) ? size() : 0);
  for (int64_t lane = 0; lane < std::ssize(all); ++lane) all[lane] = array(slot, lane);
  return all;
}

std::vector<Array> Task::leading_arrays(Slot slot) const {
  std::vector<Array> all;
  for (int64_t lane = 0; lane < size() && problem.has(slot); ++lane) {
    if (problem.leads(series[lane])) all.push_back(array(slot, lane));
  }
  return all;
}

std::vector<std::vector<int64_t>> plan(const Problem& problem, const std::vector<std::vector<int64_t>>& separate) {
  const int64_t count = std::accumulate(problem.batch.begin(), problem.batch.end(), int64_t{1}, std::multiplies());
  if (count == 1) return {{0}};
  // Each task repeats the covariance recursion, which then adds about a tenth to the work on its means.
  const int64_t most_lanes = std::clamp<int64_t>(16 * problem.states, 128, 512);
  std::vector<std::vector<int64_t>> tasks;
  std::map<std::vector<int64_t>, size_t> open_task;
  std::vector<int64_t> key;
  for (int64_t series = 0; series < count; ++series) {
    key.clear();
    for (const Slot slot : kCovarianceInputs) key.push_back(problem.offset(slot, series));
    for (const auto& strides : separate) key.push_back(offset_in(problem.batch, strides, series));
    Array y = problem.fields[kSeries].first;
    if (y) y.data += problem.offset(kSeries, series);
    append_gaps(key, problem, y);
    const auto [entry, is_new] = open_task.try_emplace(key);
    if (is_new || std::ssize(tasks[entry->second]) == most_lanes) {
      entry->second = tasks.size();
      tasks.emplace_back();
    }
    tasks[entry->second].push_back(series);
  }
  return tasks;
}

}  // namespace credence::state_space::scan
