#include "kernels/periodogram.h"

#include <ATen/ATen.h>

#include <cmath>
#include <numbers>

namespace credence::kernels {
namespace {

/// The periodogram of y [n, outputs] at t in [0, 1], summed over the outputs. For noise of unit length its mean is 1.
Tensor periodogram(const Tensor& t, const Tensor& y, const Tensor& cycles) {
  std::vector<Tensor> powers;
  for (const Tensor& some : cycles.split(64)) {  // so that memory stays small
    const Tensor angles = at::outer(some * (2 * std::numbers::pi), t);
    powers.push_back((angles.cos().mm(y).square() + angles.sin().mm(y).square()).sum(1));
  }
  return at::cat(powers);
}

/// How many times the strongest cycle fits into [0, 1], if it stands out from a trend and from noise.
std::optional<double> strongest_cycle(const Tensor& t, const Tensor& targets) {
  constexpr double kFewestCycles = 2;
  constexpr double kMostCycles = 1000;
  constexpr double kStep = 0.25;  // a peak is about one cycle wide
  // On an even grid, anything faster than half the number of places is an alias.
  const auto gaps = (std::get<0>(t.sort()).diff() > 0).sum().item<double>();
  const double most = std::min(gaps / 2, kMostCycles);
  if (most < 2 * kFewestCycles) return {};

  const Tensor trend = std::get<0>(at::linalg_qr(at::vander(t - 0.5, 3)));
  const Tensor rest = targets - trend.mm(trend.t().mm(targets));
  if (!(rest.norm() > 1e-6 * targets.norm()).item<bool>()) return {};
  const Tensor y = rest / rest.norm();
  const Tensor coarse = at::arange(kFewestCycles - (2 * kStep), most, kStep, t.options());
  const auto [power, peak] = periodogram(t, y, coarse).max(0);
  // Noise passes this level somewhere about once in a few hundred tries.
  if (power.item<double>() < std::log(most) + 7 || coarse[peak].item<double>() < kFewestCycles) return {};
  const Tensor fine = coarse[peak] + at::linspace(-kStep, kStep, 51, t.options());
  return fine[periodogram(t, y, fine).argmax()].item<double>();
}

}  // namespace

Tensor long_periods(const Tensor& rows) {
  const Tensor range = rows.amax(0) - rows.amin(0);
  return 2 * at::where(range > 0, range, 1);
}

Tensor strongest_periods(const Tensor& rows, const Tensor& targets) {
  const Tensor x = rows.to(at::kCPU, at::kDouble);
  const Tensor y = targets.to(at::kCPU, at::kDouble);
  const Tensor periods = long_periods(x);
  const Tensor places = (x - x.amin(0)) * 2 / periods;
  for (int64_t column = 0; column < x.size(1); ++column) {
    if (const auto cycles = strongest_cycle(places.select(1, column), y)) periods[column].div_(2 * *cycles);
  }
  return periods.to(rows.options());
}

}  // namespace credence::kernels
