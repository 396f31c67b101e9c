#include "smc/matching.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/operand.h>

#include <algorithm>
#include <cmath>

#include "simd/calls.h"

namespace credence::particles {
namespace {

/// ATen takes several times as long to find and copy them.
Trials trials_within(const Trials& trials, double tolerance) {
  const auto distances = trials.distances.accessor<double, 1>();
  std::vector<int64_t> rows(distances.size(0));
  int64_t found = 0;
  for (int64_t row = 0; row < distances.size(0); ++row) {
    rows[found] = row;
    found += distances[row] <= tolerance ? 1 : 0;
  }
  const auto chosen = [&](const Tensor& table) {
    const int64_t width = table.size(1);
    Tensor kept = at::empty({found, width}, at::kDouble);
    simd::run_kernel(
        simd::gather_kernel(simd::Type::kDouble),
        {.rows = found, .cols = width, .strides = {{{width, 0, 1}, {0, table.stride(0), table.stride(1)}, {1, 0, 0}}}},
        false, kept.data_ptr<double>(), table.const_data_ptr<double>(), rows.data());
    return kept;
  };
  return {chosen(trials.points), chosen(trials.distances.unsqueeze(1)).squeeze(1)};
}

}  // namespace

Tensor checked_simulations(std::string_view owner, const Tensor& simulated, int64_t count, const Tensor& observed) {
  require(simulated.defined(), "{}: the simulator gave an undefined tensor", owner);
  const Shape shape = concatenate({count}, observed.sizes());
  // A single number may come with or without a dimension of its own.
  const bool is_column =
      observed.numel() == 1 && simulated.numel() == count && simulated.dim() > 0 && simulated.size(0) == count;
  require(is_column || simulated.sizes() == at::IntArrayRef(shape),
          "{}: the simulator gave shape {} for {} rows of parameters; it must give {}, to match what was observed",
          owner, simulated.sizes(), count, shape);
  return simulated.detach().to(at::kCPU, at::kDouble).reshape(shape);
}

Tensor row_lengths(const Tensor& rows) {
  const Tensor flat = rows.reshape({rows.size(0), -1});
  // ATen's sum is slow along a short last dimension.
  return flat.size(1) == 1 ? flat.squeeze(1).abs() : flat.square().mv(at::ones(flat.size(1), flat.options())).sqrt_();
}

Matcher::Matcher(std::string_view owner, int64_t max_simulations, int64_t batch_size)
    : max_simulations_(max_simulations), batch_size_(batch_size) {
  require(max_simulations > 0, "{}: max_simulations is {}; it must be positive", owner, max_simulations);
  require(batch_size > 0, "{}: batch_size is {}; it must be positive", owner, batch_size);
}

void Matcher::count(const Tensor& distances) {
  simulations_ += distances.size(0);
  if (distances.sum().isnan().item<bool>()) failures_ += distances.isnan().count_nonzero().item<int64_t>();
}

Trials Matcher::gather(const Try& attempt, int64_t wanted, double tolerance, double rate) {
  constexpr double kWeightOfGuess = 10;  // in matches
  std::vector<Tensor> points;
  std::vector<Tensor> distances;
  const int64_t before = simulations_;
  for (int64_t found = 0; found < wanted && remaining() > 0; found += points.back().size(0)) {
    const double tries_per_match = (static_cast<double>(simulations_ - before) + (kWeightOfGuess / rate)) /
                                   (static_cast<double>(found) + kWeightOfGuess);
    // The first batch aims short, in case the guess is low. Later ones aim just past the end.
    const auto missing = static_cast<double>(wanted - found);
    const double aim = points.empty() ? missing / 2 : missing + std::sqrt(missing);
    const auto most = static_cast<double>(std::min(batch_size_, remaining()));
    const Trials trials = attempt(static_cast<int64_t>(std::clamp(aim * tries_per_match, 1.0, most)));
    count(trials.distances);
    const Trials matches = trials_within(trials, tolerance);
    // Many batches without a match leave one empty tensor, not many.
    if (!points.empty() && points.back().size(0) == 0) points.pop_back(), distances.pop_back();
    points.push_back(matches.points);
    distances.push_back(matches.distances);
  }
  return {at::cat(points), at::cat(distances)};
}

}  // namespace credence::particles
