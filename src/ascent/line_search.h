#pragma once

#include <functional>
#include <numeric>
#include <span>
#include <vector>

namespace credence::ascent {

/// A value to maximise, with its gradient; -inf where there is none.
using Objective = std::function<double(std::span<const double> x, std::span<double> gradient)>;
using Vector = std::vector<double>;

struct Point {
  Vector x;
  Vector gradient;
  double value = 0;
};

inline double dot(const Vector& a, const Vector& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

/// Looks from `from` along a rising direction for a point that meets the strong Wolfe conditions, trying `step` first.
/// Failing that it gives any higher point. False if it found none.
bool search_line(const Objective& objective, const Point& from, const Vector& direction, double step, Point& to);

}  // namespace credence::ascent
