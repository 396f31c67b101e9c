#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace credence::mcmc {

/// Inverse temperatures from 1 down to `least`, evenly spaced in their logarithms but for a last of 0.
inline std::vector<double> geometric_ladder(int64_t count, double least) {
  std::vector<double> ladder(count, least);
  const double base = least > 0 ? least : 1e-3;
  for (int64_t k = 0; k + 1 < count; ++k)
    ladder[k] = std::pow(base, static_cast<double>(k) / static_cast<double>(count - 1));
  return ladder;
}

/// Moves the inner rungs so that each pair of neighbours gets an equal share of the `rejections` seen between them.
inline std::vector<double> equalised_ladder(std::span<const double> ladder, std::span<const double> rejections) {
  const double share = std::reduce(rejections.begin(), rejections.end()) / static_cast<double>(rejections.size());
  std::vector<double> moved(ladder.begin(), ladder.end());
  if (!(share > 0)) return moved;
  size_t pair = 0;
  double passed = 0;
  for (size_t k = 1; k + 1 < ladder.size(); ++k) {
    const double wanted = share * static_cast<double>(k);
    while (pair + 1 < rejections.size() && passed + rejections[pair] < wanted) passed += rejections[pair++];
    const double part = std::min((wanted - passed) / rejections[pair], 1.0);
    const double colder = ladder[pair];
    // Next to 0, a swap that nearly always fails says that the next rung lies orders of magnitude lower.
    const double hotter = ladder[pair + 1] > 0 ? ladder[pair + 1] : colder * std::pow(1.01 - rejections[pair], 2) / 4;
    moved[k] = colder * std::pow(hotter / colder, part);
  }
  return moved;
}

}  // namespace credence::mcmc
