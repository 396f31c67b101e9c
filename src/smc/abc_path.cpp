#include "smc/abc_path.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/replay/primitives.h>

#include "smc/columns.h"
#include "smc/matching.h"

namespace credence::particles {
namespace {

/// The median absolute deviation of each summary, or the mean one if most values are equal, or else 1.
Tensor summary_spread(const Tensor& summaries) {
  const Tensor finite = at::where(summaries.isfinite(), summaries, NAN);
  const Tensor deviations = (finite - std::get<0>(finite.nanmedian(0))).abs();
  const Tensor median = std::get<0>(deviations.nanmedian(0));
  const Tensor mean = deviations.nanmean(0);
  return at::where(median > 0, median, at::where(mean > 0, mean, 1));
}

/// How far the tolerance still shapes the posterior, as a multiple of what chance explains. In the exact posterior's
/// limit, a particle's distance says nothing of its place, of how far out it lies, or of the density there.
double tolerance_effect(const Tensor& points, const Tensor& distances, const Generator& generator) {
  constexpr double kNegligible = 0.03;
  const Tensor log_density = Proposal(points, points, {.widening = 1, .tails = 0.1}, generator).log_density(points);
  const Tensor features = at::cat({points, (points - points.mean(0)).abs(), log_density.unsqueeze(1)}, 1);
  const double chance = (2 + std::sqrt(2 * std::log(static_cast<double>(features.size(1))))) /
                        std::sqrt(static_cast<double>(points.size(0)));
  return correlations(unit_columns(features), unit_columns(distances.unsqueeze(1))).abs().max().item<double>() /
         std::max(chance, kNegligible);
}

/// The number of particles at a particle's own place, on average: the factor by which copies raise a variance.
double mean_multiplicity(const Tensor& points) {
  const Tensor counts = std::get<2>(at::unique_consecutive(std::get<0>(points.select(1, 0).sort()), false, true));
  return counts.square().sum().item<double>() / static_cast<double>(points.size(0));
}

/// The prior, cut to the pairs of a point and a simulation that lie within the tolerance.
class AbcPath final : public Path {
 public:
  AbcPath(const AbcModel& model, Tensor observed, const AbcOptions& options)
      : model_(model),
        options_(options),
        observed_(std::move(observed)),
        scale_(at::ones_like(observed_)),
        matcher_("abc_smc", options.max_simulations(), options.batch_size()) {}

  Particles start() {
    const int64_t count = options_.runs() * options_.particles();
    require(count <= options_.max_simulations(), "abc_smc: max_simulations is {}; the first particles alone need {}",
            options_.max_simulations(), count);
    const Tensor points = model_.sample_prior(count);
    std::vector<Tensor> batches;
    for (const Tensor& batch : points.split(options_.batch_size())) batches.push_back(simulate(batch).clone());
    const Tensor summaries = at::cat(batches);
    if (options_.standardize().value_or(!options_.tolerance() && !options_.distance()))
      scale_ = summary_spread(summaries);
    const Tensor distances = distances_of(summaries);
    matcher_.count(distances);
    if (!replay::holds(distances.view({options_.runs(), -1}).isfinite().any(1))) {
      throw NumericalError(
          fmt::format("abc_smc: all {} simulations from the prior failed in one run. Check the "
                      "simulator, narrow the prior, or use more particles",
                      options_.particles()));
    }
    return {points, model_.log_prior(points), distances};
  }

  std::optional<Step> advance(const Particles& particles) override {
    constexpr double kLeastFreeRate = 0.01;
    const double goal = options_.tolerance().value_or(0);
    if (tolerance_ <= goal || (matcher_.remaining() == 0 && tolerance_ < HUGE_VAL)) return std::nullopt;
    const Tensor distances = particles.score.view({options_.runs(), -1});
    const double next = std::max(next_tolerance(distances), goal);
    if (!(next < tolerance_)) return std::nullopt;
    const Tensor kept = (distances <= next).to(at::kDouble);
    const double rate = rate_ * kept.mean().item<double>();
    const bool may_stop = !options_.tolerance() && tolerance_ < HUGE_VAL && rate < kLeastFreeRate;
    is_settled_ = may_stop && tolerance_effect(particles.points, particles.score, options_.generator()) < 1;
    if (is_settled_) return std::nullopt;
    tolerance_ = next;
    rate_ = rate;
    return Step{next, kept.log()};
  }

  // Proposals are simulated until there is a match for every particle. The chance of a match then cancels from the
  // Metropolis-Hastings ratio, so that most jumps are accepted however small the tolerance is.
  Work move(const Particles& particles, const Proposal& proposal) override {
    constexpr int64_t kMostMoves = 10;
    constexpr double kMostMultiplicity = 1.2;
    constexpr double kNegligibleNats = 60;
    const Generator& generator = options_.generator();
    // The proposal's tails reach points that the prior all but rules out, at which a simulator may fail or never end.
    const double least_log_prior = particles.log_prior.min().item<double>() - kNegligibleNats;
    const auto attempt = [&](int64_t count) {
      const Tensor points = proposal.sample(count, generator);
      const Tensor rows = (model_.log_prior(points) > least_log_prior).nonzero().squeeze(1);
      const Tensor distances = at::full({count}, HUGE_VAL, at::kDouble);
      if (rows.size(0) > 0) distances.index_copy_(0, rows, distances_of(simulate(points.index_select(0, rows))));
      return Trials{points, distances};
    };
    Work work;
    int64_t matches = 0;
    int64_t jumps = 0;
    while (work.moves < kMostMoves && matcher_.remaining() > 0) {
      const int64_t before = matcher_.simulations();
      const Trials found = matcher_.gather(attempt, particles.size(), tolerance_, rate_);
      work.evaluations += matcher_.simulations() - before;
      const int64_t count = found.points.size(0);
      if (count == 0) break;
      ++work.moves;
      matches += count;
      rate_ = static_cast<double>(matches) / static_cast<double>(work.evaluations);
      const Tensor used = at::randperm(count, generator, at::kLong).slice(0, 0, particles.size());
      const Tensor rows = at::randperm(particles.size(), generator, at::kLong).slice(0, 0, count);
      const Tensor points = found.points.index_select(0, used);
      const Particles offered{points, model_.log_prior(points), found.distances.index_select(0, used)};
      jumps += jump(particles, rows, offered, proposal, 0, generator);
      work.acceptance =
          static_cast<double>(jumps) / static_cast<double>(std::min(matches, work.moves * particles.size()));
      if (mean_multiplicity(particles.points) < kMostMultiplicity) break;
    }
    return work;
  }

  // Matches are drawn from the proposal times the likelihood. At about twice the posterior's covariance, that is as
  // near the posterior in a direction that the data fix as in one that they leave to the prior. A particle
  // where the prior far exceeds the proposal seldom moves, so the tails are heavy.
  [[nodiscard]] Breadth breadth() const override { return {.widening = 1.8, .tails = 0.4}; }

  void complete(AbcResult& result) const {
    result.tolerance = tolerance_;
    result.summary_scale = scale_;
    result.simulations = matcher_.simulations();
    result.failures = matcher_.failures();
    result.stages.front().evaluations += options_.runs() * options_.particles();
    const Tensor distances = result.draws.statistics()["distance"].flatten();
    const std::string cause = matcher_.remaining() == 0
                                  ? fmt::format("all {} simulations were spent", result.simulations)
                              : std::ssize(result.stages) == options_.max_stages()
                                  ? fmt::format("all {} stages were taken", result.stages.size())
                                  : "it could fall no further";
    if (tolerance_ > options_.tolerance().value_or(HUGE_VAL)) {
      result.draws.add_warning(fmt::format("The tolerance reached {:.3g}, not {:.3g}: {}.", tolerance_,
                                           options_.tolerance().value_or(0), cause));
    } else if (!is_settled_ &&
               tolerance_effect(result.draws.unconstrained().flatten(0, 1), distances, options_.generator()) > 1) {
      result.draws.add_warning(fmt::format(
          "The tolerance, {:.3g}, still shapes the posterior: closer simulations came from other parameters. {}",
          tolerance_, options_.tolerance() ? "Lower it." : "Allow more simulations, or use fewer summaries."));
    }
    // If simulations came near the data, a share r^k of the matches would lie within r tolerances, for k summaries.
    const auto least = distances.min().item<double>();
    const double expected_closer =
        static_cast<double>(distances.size(0)) * std::pow(least / tolerance_, static_cast<double>(observed_.numel()));
    if (expected_closer > 30) {
      result.draws.add_warning(
          fmt::format("No match came closer to the data than {:.3g}, at a tolerance of {:.3g}. The "
                      "model may be unable to produce what was observed.",
                      least, tolerance_));
    }
  }

 private:
  [[nodiscard]] Tensor simulate(const Tensor& points) const {
    const Tensor simulated = model_.simulator(model_.constrain(points), options_.generator());
    return checked_simulations("abc_smc", simulated, points.size(0), observed_);
  }

  /// NaN where a simulation failed.
  [[nodiscard]] Tensor distances_of(const Tensor& summaries) const {
    if (!options_.distance()) return row_lengths((summaries - observed_).div_(scale_)).nan_to_num_(NAN, NAN);
    const int64_t count = summaries.size(0);
    const Tensor given = options_.distance()(summaries / scale_, observed_ / scale_);
    require(given.defined(), "abc_smc: distance gave an undefined tensor");
    require(given.sizes() == at::IntArrayRef{count}, "abc_smc: distance gave shape {}; it must be [{}]", given.sizes(),
            count);
    const Tensor distances = given.to(at::kCPU, at::kDouble);
    require_all((distances < 0).logical_not(), "abc_smc", "distance", distances, "it must not be negative");
    return at::where(summaries.reshape({count, -1}).isfinite().all(1) & distances.isfinite(), distances, NAN);
  }

  /// The least at which every run keeps its share. With ties, it is the greatest distance below the present tolerance,
  /// unless that would leave a run with no particle.
  [[nodiscard]] double next_tolerance(const Tensor& distances) const {
    const auto share = at::nanquantile(distances, options_.survival(), 1, false, "higher").max().item<double>();
    if (share < tolerance_) return share;
    const Tensor is_below = distances < tolerance_;
    return replay::holds(is_below.any(1)) ? distances.masked_select(is_below).max().item<double>() : tolerance_;
  }

  const AbcModel& model_;
  const AbcOptions& options_;
  Tensor observed_;
  Tensor scale_;
  Matcher matcher_;
  double tolerance_ = HUGE_VAL;
  double rate_ = 1;          // of matches among the proposals
  bool is_settled_ = false;  // the tolerance was found to have no effect
};

}  // namespace

AbcResult run_abc(const AbcModel& model, const Tensor& observed, const AbcOptions& options) {
  const Plan plan{"abc_smc",          options.runs(),       options.particles(),
                  options.survival(), options.max_stages(), options.generator()};
  plan.check();
  const double goal = options.tolerance().value_or(0);
  require(goal >= 0 && std::isfinite(goal), "abc_smc: tolerance is {}; it must be finite and not negative", goal);
  require(observed.defined() && observed.numel() > 0, "abc_smc: observed is undefined or empty");
  const at::NoGradGuard no_grad;
  const Tensor data = observed.to(at::kCPU, at::kDouble);
  require_finite("abc_smc", "observed", data);
  AbcPath path(model, data, options);
  AbcResult result;
  static_cast<SmcResult&>(result) = follow(path, path.start(), plan, [&](const Particles& last) {
    const Values values = model.constrain(last.points.flatten(0, 1));
    return Draws(values.map([&](const Tensor& all) { return all.unflatten(0, last.score.sizes()); }),
                 {{"distance", last.score}}, last.points);
  });
  warn_of_evidence(result);
  path.complete(result);
  return result;
}

}  // namespace credence::particles
