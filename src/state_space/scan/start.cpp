#include "state_space/scan/start.h"

#include <cmath>

namespace credence::state_space::scan {
namespace {

double largest_at(const Array& array, int64_t t, int64_t rows, int64_t cols) {
  double most = 0;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < cols; ++j) most = std::max(most, std::abs(array(t, i, j)));
  }
  return most;
}

struct Scales {
  std::vector<double> loadings;  ///< the largest of each state
  double variance = 0;           ///< of a state, at which it adds no more to an observation than one step's noise does
};

Scales scales_of(const Task& task) {
  const int64_t states = task.problem.states;
  const Array observation = task.array(kObservation);
  const Array state_noise = task.array(kTransitionCovariance);
  const Array noise = task.array(kObservationCovariance);
  const bool varies = observation.step != 0 || state_noise.step != 0 || noise.step != 0;
  Scales scales{std::vector<double>(states)};
  double least = HUGE_VAL;
  for (int64_t t = 0; t < (varies ? task.problem.steps : 1); ++t) {
    for (int64_t i = 0; i < task.problem.observations; ++i) {
      double variance = noise(t, i, i);
      for (int64_t j = 0; j < states; ++j) {
        const double loading = observation(t, i, j);
        variance += loading * loading * state_noise(t, j, j);
        scales.loadings[j] = std::max(scales.loadings[j], std::abs(loading));
      }
      if (variance > 0) least = std::min(least, variance);
    }
  }
  const double reach =
      std::ranges::max(scales.loadings) * std::max(1.0, largest_at(task.array(kTransition), 0, states, states));
  // Noise may reach the observations only after a few steps, or never.
  const double fallback = largest_at(state_noise, 0, states, states);
  scales.variance = least / (reach * reach);
  if (!std::isfinite(scales.variance)) scales.variance = fallback > 0 ? fallback : 1;
  return scales;
}

}  // namespace

Start::Start(const Task& task, int64_t size, double vague_ratio) {
  const int64_t states = task.problem.states;
  const Scales scales = scales_of(task);
  belief.covariance = Matrix(size, size);
  const Rows covariance = belief.covariance;
  read_symmetric(covariance, task.array(kInitialCovariance), 0, states);

  // Each direction keeps a little variance in the covariance, so that an observation without noise still has some.
  std::vector<int64_t> vague_states;
  for (int64_t i = 0; i < states; ++i) {
    if (!(covariance[i][i] > vague_ratio * scales.variance) ||
        std::count(covariance[i], covariance[i] + states, 0.0) != states - 1)
      continue;
    vague_states.push_back(i);
    vague_variances.push_back(covariance[i][i] - scales.variance);
    covariance[i][i] = kept_variances.emplace_back(scales.variance);
    direction_size = 1;
  }
  const Array diffuse = task.array(kInitialDiffuse);
  for (int64_t j = 0; j < task.problem.diffuse_columns; ++j) {
    const double most = largest_at({&diffuse(0, 0, j), 0, diffuse.row, 0}, 0, states, 1);
    if (most == 0) continue;
    diffuse_columns.push_back(j);
    direction_size = std::max(direction_size, most);
    // A flat prior stays flat when noise is added to it.
    const double kept = kept_variances.emplace_back(scales.variance / (most * most));
    for (int64_t i = 0; i < states; ++i) {
      const double weight = kept * diffuse(0, i, j);
      for (int64_t l = 0; l < states && weight != 0; ++l) covariance[i][l] += weight * diffuse(0, l, j);
    }
  }

  for (int64_t i = 0; i < states; ++i) {
    if (std::ranges::any_of(diffuse_columns, [&](int64_t j) { return diffuse(0, i, j) != 0; }))
      diffuse_states.push_back(i);
  }
  loading_size = size_of(scales.loadings.data(), states);

  directions = std::ssize(vague_states) + std::ssize(diffuse_columns);
  belief.lanes = Matrix(size, task.size() + directions);
  int64_t lane = 0;
  for (; lane < task.size(); ++lane) {
    const Array mean = task.array(kInitialMean, lane);
    for (int64_t i = 0; i < states; ++i) belief.lanes[i][lane] = mean(0, i);
  }
  for (const int64_t state : vague_states) belief.lanes[state][lane++] = 1;
  for (const int64_t column : diffuse_columns) {
    for (int64_t i = 0; i < states; ++i) belief.lanes[i][lane] = diffuse(0, i, column);
    ++lane;
  }
}

double Start::size_of(const double* loading, int64_t states) const {
  double size = 0;
  for (const int64_t state : diffuse_states) size = std::max(size, std::abs(loading[state]));
  if (size > 0) return size;
  for (int64_t state = 0; state < states; ++state) size = std::max(size, std::abs(loading[state]));
  return size;
}

}  // namespace credence::state_space::scan
