#include "vi/placement.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/math/scalar_functions.h>
#include <credence/replay/primitives.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "ascent/lbfgs.h"
#include "training/shuffle.h"

namespace credence::surrogates {
namespace {

constexpr ascent::Limits kRoughly = {.iterations = 300, .tolerance = 1e-3, .history = 20};

/// The mean-field ELBO of x = (means, log standard deviations), on the same few draws at every call, so that L-BFGS can
/// climb it. Unlike the density, it has no peak in the neck of a funnel. The draws are random signs and their mirror
/// images, which is exact for independent normals.
class FixedBound {
 public:
  FixedBound(Evaluator& model, uint64_t seed)
      : model_(model), signs_(model.dimension()), points_(kDraws * signs_.size()), slopes_(points_.size()) {
    math::ScalarRandom random(seed);
    for (uint64_t& bits : signs_) bits = random.bits();
  }

  double operator()(std::span<const double> x, std::span<double> gradient) {
    const size_t size = signs_.size();
    const auto sign = [&](uint64_t draw, size_t i) { return ((signs_[i] >> draw / 2) + draw) % 2 == 0 ? 1.0 : -1.0; };
    ascent::Vector spreads(size);
    double value = 0;
    for (size_t i = 0; i < size; ++i) {
      value += x[size + i];
      spreads[i] = std::exp(x[size + i]);
      gradient[i] = 0;
      gradient[size + i] = 1;
      for (uint64_t draw = 0; draw < kDraws; ++draw) points_[(draw * size) + i] = x[i] + (sign(draw, i) * spreads[i]);
    }
    std::array<double, kDraws> log_densities{};
    model_.evaluate_many(points_, {.log_density = log_densities, .gradient = slopes_});
    for (uint64_t draw = 0; draw < kDraws; ++draw) {
      value += log_densities[draw] / kDraws;
      for (size_t i = 0; i < size; ++i) {
        const double slope = slopes_[(draw * size) + i] / kDraws;
        gradient[i] += slope;
        gradient[size + i] += slope * sign(draw, i) * spreads[i];
      }
    }
    return value;
  }

 private:
  static constexpr uint64_t kDraws = 8;

  Evaluator& model_;
  std::vector<uint64_t> signs_;  // a bit for each pair of draws
  ascent::Vector points_, slopes_;
};

Placement place_point(Evaluator& model, const ascent::Vector& start) {
  const ascent::Climb climb = ascent::maximise(
      [&](std::span<const double> z, std::span<double> gradient) { return model.evaluate(z, gradient); }, start,
      kRoughly);
  return {at::tensor(climb.top.x), at::tensor(climb.variances).sqrt(), climb.ending == ascent::Ending::kConverged};
}

/// Moves the means alone, and then takes the spreads from the curvature there, unless that lowers the bound.
void settle_means(FixedBound& bound, ascent::Vector& x) {
  const auto size = std::ssize(x) / 2;
  ascent::Vector gradient(x.size());
  const auto of_means = [&](std::span<const double> means, std::span<double> slope) {
    std::ranges::copy(means, x.begin());
    const double value = bound(x, gradient);
    std::copy_n(gradient.begin(), size, slope.begin());
    return value;
  };
  const ascent::Climb climb = ascent::maximise(of_means, {x.begin(), x.begin() + size}, kRoughly);
  std::ranges::copy(climb.top.x, x.begin());
  ascent::Vector rescaled = x;
  std::ranges::transform(climb.variances, rescaled.begin() + size, [](double each) { return std::log(each) / 2; });
  if (bound(rescaled, gradient) > climb.top.value) x = std::move(rescaled);
}

Placement place_normals(Evaluator& model, ascent::Vector x, uint64_t seed) {
  const int64_t size = model.dimension();
  FixedBound bound(model, seed);
  x.resize(2 * size, std::log(kStartingSpread));
  for (ascent::Vector gradient(x.size()); !std::isfinite(bound(x, gradient));) {
    if (x.back() < -60) throw NumericalError("vi: the model refuses points beside the starting point, however near");
    std::fill(x.begin() + size, x.end(), x.back() - 2);
  }
  // Far from the top, the means' large gains would hide any harm that a step does to the spreads.
  settle_means(bound, x);
  const ascent::Climb climb = ascent::maximise(std::ref(bound), std::move(x), kRoughly);
  const Tensor found = at::tensor(climb.top.x);
  // So few draws can miss a direction in which the posterior is narrow, and a start that is too wide is slow to mend.
  const Tensor widest = 2 * at::tensor(climb.variances).slice(0, 0, size).sqrt();
  return {found.slice(0, 0, size), at::minimum(found.slice(0, size).exp(), widest),
          climb.ending == ascent::Ending::kConverged};
}

/// Undefined for all.
Tensor some_rows(int64_t total, int64_t count, uint64_t seed) {
  if (count >= total) return {};
  Shape order(total);
  shuffle_rows(order, seed);
  return at::tensor(at::IntArrayRef(order).slice(0, count));
}

Placement search_once(const Posterior& posterior, bool has_spread, const StartOptions& options) {
  const Tensor start = posterior.start(options.generator(), options.radius());
  const uint64_t seed = replay::draw_seed(options.generator());
  const Tensor rows = some_rows(posterior.rows(), options.rows().value_or(posterior.rows()), seed + 1);
  const ascent::Vector z(start.const_data_ptr<double>(), start.const_data_ptr<double>() + start.numel());
  for (Replay replay = options.replay();; replay = Replay::kNo) {
    Evaluator model(posterior, {.rows = rows}, replay);
    Placement found = has_spread ? place_normals(model, z, seed) : place_point(model, z);
    if (replay == Replay::kNo || model.verify({found.centre.const_data_ptr<double>(), z.size()})) return found;
  }
}

/// Whether the search climbed a spike, such as that of a mixture's component on tied rows: it was still rising and very
/// narrow, or was stopped by rounding.
bool has_collapsed(const Placement& found) {
  const Tensor size = found.centre.abs();
  return (found.units <= (found.has_converged ? 1e-13 * size : 1e-5 * size.clamp_min(1))).any().item<bool>();
}

}  // namespace

Placement search_placement(const Posterior& posterior, bool has_spread, const StartOptions& options) {
  constexpr int kRetries = 4;
  Placement first = search_once(posterior, has_spread, options);
  for (int retry = 0; retry < kRetries && has_collapsed(first); ++retry) {
    if (Placement other = search_once(posterior, has_spread, options); !has_collapsed(other)) return other;
  }
  if (const auto [least, index] = first.units.min(0); !(least.item<double>() > 0)) {
    throw NumericalError(
        fmt::format("vi: every search for a start ended on a spike of the density, of no width along "
                    "{}. Give other starting values, keep scales from zero, or turn adapt off",
                    posterior.coordinate_name(index.item<int64_t>())));
  }
  return first;  // if every search ends so narrow, the posterior may well be
}

}  // namespace credence::surrogates
