#include "state_space/scan/reach.h"

#include <cmath>
#include <limits>

namespace credence::state_space::scan {
namespace {

/// The matrix of each observation's loadings on the diffuse directions.
struct Design {
  Matrix triangle;            ///< R of its QR factorisation
  std::vector<double> sizes;  ///< for each column, the length that it would have if nothing cancelled
};

/// By Givens rotations. The row is used up.
void rotate_into(const Matrix& triangle, double* row, int64_t count) {
  for (int64_t j = 0; j < count; ++j) {
    double* held = triangle[j];
    const double length = std::sqrt((held[j] * held[j]) + (row[j] * row[j]));
    if (length < 1e-150) continue;  // its square has lost digits
    const double cosine = held[j] / length;
    const double sine = row[j] / length;
    for (int64_t l = j; l < count; ++l) {
      const double upper = (cosine * held[l]) + (sine * row[l]);
      row[l] = (cosine * row[l]) - (sine * held[l]);
      held[l] = upper;
    }
  }
}

Design design_of(const Task& task, const Start& start) {
  const int64_t states = task.problem.states;
  const int64_t count = std::ssize(start.diffuse_columns);
  const Array observation = task.array(kObservation);
  const Array y = task.array(kSeries);
  Operator transition(task.array(kTransition), states, states);
  Matrix directions(states, count);
  Matrix next(states, count);
  for (int64_t i = 0; i < states; ++i)
    std::copy_n(start.belief.lanes[i] + task.size() + start.directions - count, count, directions[i]);

  Design design{Matrix(count, count), std::vector<double>(count)};
  std::vector<double> row(count);
  for (int64_t t = 0; t < task.problem.steps; ++t) {
    for (int64_t i = 0; i < task.problem.observations; ++i) {
      if (!std::isfinite(y(t, i))) continue;
      for (int64_t j = 0; j < count; ++j) {
        double terms = row[j] = 0;
        for (int64_t l = 0; l < states; ++l) {
          const double term = observation(t, i, l) * directions[l][j];
          row[j] += term;
          terms += std::abs(term);
        }
        design.sizes[j] += terms * terms;
      }
      rotate_into(design.triangle, row.data(), count);
    }
    transition.move_to(t);
    transition.apply(next, directions, next.stride());
    // Scaling the rows keeps their span, and keeps a growing direction from swamping the others.
    const double growth = std::max(1.0, largest(next, states, count) / start.direction_size);
    for (int64_t i = 0; i < states; ++i) {
      for (int64_t j = 0; j < count; ++j) directions[i][j] = next[i][j] / growth;
    }
  }
  for (double& size : design.sizes) size = size > 0 ? std::sqrt(size) : 1;
  return design;
}

}  // namespace

Reach reach_of(const Task& task, const Start& start) {
  const auto [rows, sizes] = design_of(task, start);
  const int64_t count = std::ssize(sizes);
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t j = 0; j < count; ++j) rows[i][j] /= sizes[j];
  }
  // Each step's transition may add a rounding.
  const double tolerance =
      4 * std::numeric_limits<double>::epsilon() * static_cast<double>(std::max<int64_t>(task.problem.steps, 100));

  // Gram-Schmidt, with the longest remainder first.
  Reach reach{0, Matrix(count, count)};
  std::vector<double> lengths(count);
  for (; reach.rank < count; ++reach.rank) {
    for (int64_t i = 0; i < count; ++i) lengths[i] = std::sqrt(dot(rows[i], rows[i], count));
    const int64_t longest = std::ranges::max_element(lengths) - lengths.begin();
    if (lengths[longest] <= tolerance) break;
    double* axis = reach.span[reach.rank];
    for (int64_t j = 0; j < count; ++j) axis[j] = rows[longest][j] / lengths[longest];
    for (int64_t i = 0; i < count; ++i) {
      const double shared = dot(rows[i], axis, count);
      for (int64_t j = 0; j < count; ++j) rows[i][j] -= shared * axis[j];
    }
    for (int64_t j = 0; j < count; ++j) axis[j] *= sizes[j];
  }
  return reach;
}

}  // namespace credence::state_space::scan
