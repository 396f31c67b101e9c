#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <credence/core/error.h>
#include <credence/ep/abc.h>
#include <credence/replay/primitives.h>

#include <algorithm>
#include <numbers>

#include "ep/gaussian.h"
#include "simd/calls.h"
#include "smc/matching.h"

namespace credence {
namespace {

using propagation::Moments;
using propagation::Natural;

double log_ball_volume(int64_t dimension, double radius) {
  const double half = static_cast<double>(dimension) / 2;
  return radius == 0 ? 0 : (half * std::log(std::numbers::pi * radius * radius)) - std::lgamma(half + 1);
}

/// The same draws as [D, count] and as [count, D]. Vectors run along the draws, and blocks of them go to threads.
std::pair<Tensor, Tensor> draw_both_ways(const Moments& normal, int64_t count, const Generator& generator) {
  constexpr int64_t kBlock = 1024;
  const int64_t width = normal.mean.size(0);
  const Tensor columns = at::empty({width, count}, at::kDouble);
  const Tensor rows = at::empty({count, width}, at::kDouble);
  std::vector<uint64_t> seeds((count + kBlock - 1) / kBlock);
  std::ranges::generate(seeds, [&] { return replay::draw_seed(generator); });
  const simd::Kernel copy = simd::copy_kernel(simd::Type::kDouble, simd::Type::kDouble);
  at::parallel_for(0, std::ssize(seeds), 1, [&](int64_t begin, int64_t end) {
    std::vector<double> noise(width * kBlock);
    for (int64_t block = begin; block < end; ++block) {
      const int64_t size = std::min(kBlock, count - (block * kBlock));
      double* out = columns.data_ptr<double>() + (block * kBlock);
      simd::fill_normal(simd::Type::kDouble, noise.data(), width * size, seeds[block]);
      simd::run_kernel(copy, {.rows = width, .cols = size, .strides = {{{count, 0, 1}, {1, 0, 0}}}}, false, out,
                       normal.mean.const_data_ptr<double>());
      simd::Product{width, width, size, count, {width, 1, 0}, size, simd::Triangle::kFull, simd::Triangle::kLower}(
          out, normal.scale_tril.const_data_ptr<double>(), noise.data(), /*accumulate=*/true);
      simd::run_kernel(copy, {.rows = width, .cols = size, .strides = {{{1, 0, width}, {count, 0, 1}}}}, false,
                       rows.data_ptr<double>() + (block * kBlock * width), out);
    }
  });
  return {columns, rows};
}

/// The sites of EP-ABC, each a normal factor in all the parameters, and their product with the prior.
class SimulatedSites {
 public:
  SimulatedSites(const Distribution& prior, const SiteSimulator& simulator, Tensor observed, double tolerance,
                 const EpAbcOptions& options)
      : simulator_(simulator),
        options_(options),
        prior_options_(prior.options()),
        shape_(concatenate(prior.batch_shape(), prior.event_shape())),
        observed_(std::move(observed)),
        tolerance_(tolerance),
        matcher_("ep_abc", options.max_simulations(), options.batch_size()),
        prior_(propagation::normal_prior("ep_abc", prior, shape_.empty() ? 1 : shape_.back())),
        product_(prior_.natural()),
        current_(prior_),
        width_(prior_.mean.size(0)),
        matches_(options.matches().value_or(std::max<int64_t>(100 * (width_ + 1) * observed_.size(0), 4000))),
        sites_(observed_.size(0), {{at::zeros_like(product_.precision), at::zeros_like(product_.shift)}, prior_.mean}) {
    require(matches_ > width_ + 4, "ep_abc: matches is {}; with {} parameters it must be above {}", matches_, width_,
            width_ + 4);
  }

  EpAbcResult run() {
    const double step = 1 - options_.damping();
    EpAbcResult result(current_.distribution(prior_options_));
    int64_t skipped = 0;
    bool is_cut_short = false;
    while (result.sweeps < options_.max_sweeps() && !result.converged && !is_cut_short) {
      const Moments before = current_;
      skipped = 0;
      for (size_t index = 0; index < sites_.size() && !is_cut_short; ++index) {
        const Outcome outcome = update(static_cast<int64_t>(index), step);
        skipped += outcome == Outcome::kSkipped ? 1 : 0;
        is_cut_short = outcome == Outcome::kOverBudget;
      }
      // Every site adds its own error to the product.
      double variance = 0;
      for (const Site& site : sites_) variance += 1 / site.matches;
      result.monte_carlo_error = std::sqrt(variance * step / (2 - step));
      if (is_cut_short) break;
      result.change = propagation::greatest_move(propagation::movement(before, current_)) / step;
      // Two sweeps differ by sqrt(2) errors. The greatest of 2 D such differences seldom passes this many.
      const double allowed = std::sqrt(2 * variance) * (1 + std::sqrt(2 * std::log(2.0 * static_cast<double>(width_))));
      result.converged = ++result.sweeps > 1 && skipped == 0 && result.change <= allowed;
    }
    result.posterior = current_.distribution(prior_options_);
    result.log_evidence = log_evidence();
    result.simulations = matcher_.simulations();
    result.failures = matcher_.failures();
    result.warnings = warnings(result, skipped, is_cut_short);
    return result;
  }

 private:
  enum class Outcome : uint8_t { kUpdated, kSkipped, kOverBudget };

  struct Site {
    Natural factor;
    // Scaled to give its cavity the simulated mass, the site has this log value at this point.
    Tensor anchor;
    double log_value = NAN;
    double rate = 0;     // of matches, when last updated
    double matches = 0;  // likewise
  };

  [[nodiscard]] particles::Trials simulate(const Moments& cavity, int64_t index, int64_t count) const {
    const auto [columns, rows] = draw_both_ways(cavity, count, options_.generator());
    const Tensor parameters = rows.view(concatenate({count}, shape_)).to(prior_options_);
    const Tensor simulated = simulator_(parameters, index, options_.generator());
    const Tensor datum = observed_[index];
    return {columns.t(),
            particles::row_lengths(particles::checked_simulations("ep_abc", simulated, count, datum) - datum)};
  }

  Outcome update(int64_t index, double step) {
    Site& site = sites_[index];
    const auto cavity = propagation::moments_of(product_.times(site.factor, -1));
    if (!cavity) return Outcome::kSkipped;
    const int64_t before = matcher_.remaining();
    if (before == 0) return Outcome::kOverBudget;
    const Tensor points = matcher_
                              .gather([&](int64_t count) { return simulate(*cavity, index, count); }, matches_,
                                      tolerance_, site.rate > 0 ? site.rate : 1)
                              .points;
    if (points.size(0) < matches_) return Outcome::kOverBudget;
    const auto found = static_cast<double>(points.size(0));
    const Tensor columns = points.t().contiguous();  // ATen is slow along short rows
    const Tensor mean = columns.mean(1);
    const Tensor centred = columns - mean.unsqueeze(1);
    // This divisor leaves the precision unbiased. Any bias would add up over the sites.
    const auto tilted =
        propagation::moments_of(mean, centred.mm(centred.t()) / (found - static_cast<double>(width_) - 2));
    if (!tilted) return Outcome::kSkipped;
    const Natural change = tilted->natural().times(product_, -1);
    const auto next = propagation::moments_of(product_.times(change, step));
    if (!next) return Outcome::kSkipped;
    product_ = product_.times(change, step);
    current_ = *next;
    site.factor = site.factor.times(change, step);
    site.matches = found;
    site.rate = found / static_cast<double>(before - matcher_.remaining());
    site.anchor = current_.mean;
    site.log_value = std::log(site.rate) + current_.log_density(site.anchor) - cavity->log_density(site.anchor);
    return Outcome::kUpdated;
  }

  /// The prior times the sites over the approximation, at its mean. NaN if some site was never updated.
  [[nodiscard]] double log_evidence() const {
    const Tensor& mean = current_.mean;
    double total = prior_.log_density(mean) - current_.log_density(mean);
    for (const Site& site : sites_) {
      const Tensor slope = site.factor.shift - site.factor.precision.mv((mean + site.anchor) / 2);
      total += site.log_value + slope.dot(mean - site.anchor).item<double>() -
               log_ball_volume(observed_[0].numel(), tolerance_);
    }
    return total;
  }

  [[nodiscard]] std::vector<std::string> warnings(const EpAbcResult& result, int64_t skipped, bool is_cut_short) const {
    constexpr double kMostError = 0.25;
    std::vector<std::string> found;
    if (is_cut_short) {
      found.push_back(
          fmt::format("It did not converge: all {} simulations were spent in sweep {}. Raise max_simulations or the "
                      "tolerance, or narrow the prior.",
                      result.simulations, result.sweeps + 1));
      return found;
    }
    if (skipped > 0) {
      found.push_back(
          fmt::format("It did not converge: {} of {} sites had no proper cavity in the last sweep. The "
                      "posterior may have several modes; otherwise raise the damping or the matches.",
                      skipped, sites_.size()));
    } else if (!result.converged) {
      found.push_back(
          fmt::format("It did not converge: sweep {} moved the result by {:.2g} standard deviations. Raise "
                      "max_sweeps, or the damping if it oscillates.",
                      result.sweeps, result.change));
    }
    if (skipped == 0 && result.monte_carlo_error > kMostError) {
      found.push_back(
          fmt::format("The Monte Carlo error is {:.2g} standard deviations, above {}. Ask for more matches.",
                      result.monte_carlo_error, kMostError));
    }
    return found;
  }

  const SiteSimulator& simulator_;
  const EpAbcOptions& options_;
  at::TensorOptions prior_options_;
  Shape shape_;  // of one draw of the parameters
  Tensor observed_;
  double tolerance_;
  particles::Matcher matcher_;
  Moments prior_;
  Natural product_;
  Moments current_;
  int64_t width_;
  int64_t matches_;
  std::vector<Site> sites_;
};

}  // namespace

EpAbcResult ep_abc(const Distribution& prior, const SiteSimulator& simulator, const Tensor& observed, double tolerance,
                   const EpAbcOptions& options) {
  propagation::check_sweeps("ep_abc", options.damping(), options.max_sweeps());
  require(simulator != nullptr, "ep_abc: simulator is an empty function");
  require(tolerance >= 0 && std::isfinite(tolerance), "ep_abc: tolerance is {}; it must be finite and not negative",
          tolerance);
  require(observed.defined(), "ep_abc: observed is an undefined tensor");
  require(observed.dim() > 0 && observed.numel() > 0, "ep_abc: observed has shape {}; it must have a row for each site",
          observed.sizes());
  const at::NoGradGuard no_grad;
  const Tensor data = observed.to(at::kCPU, at::kDouble);
  require_finite("ep_abc", "observed", data);
  return SimulatedSites(prior, simulator, data, tolerance, options).run();
}

}  // namespace credence
