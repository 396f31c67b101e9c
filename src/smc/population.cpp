#include "smc/population.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>

#include <algorithm>
#include <ostream>

#include "joint/many_points.h"

namespace credence {
namespace particles {
namespace {

/// Systematic resampling within each run, as rows of the whole population. Copies come to lie side by side.
Tensor resampled_rows(const Tensor& weights, const Generator& generator) {
  const int64_t count = weights.size(1);
  const Tensor cumulative = weights.cumsum(1);
  const Tensor total = cumulative.narrow(1, -1, 1) * (1 - 1e-12);  // so that no mark rounds past the end
  const Tensor marks = (at::arange(count, weights.options()) + uniform_noise(total, generator)) * (total / count);
  const Tensor chosen = at::searchsorted(cumulative, marks, /*out_int32=*/false, /*right=*/true);
  return (chosen + count * at::arange(weights.size(0)).unsqueeze(1)).view(-1);
}

/// Each half of the particles moves with a proposal fitted to the other half. One fitted to the very particles that it
/// moves would favour them, and bias the evidence.
void move_in_halves(Path& path, const Particles& particles, const Plan& plan, SmcStage& stage) {
  const std::vector<Tensor> halves = at::arange(particles.size()).view({plan.runs, -1}).chunk(2, 1);
  for (const int side : {0, 1}) {
    const Tensor rows = halves[side].flatten();
    const Particles half = particles.select(rows);
    const Tensor others = particles.points.index_select(0, halves[1 - side].flatten());
    const Path::Work work = path.move(half, Proposal(others, half.points, path.breadth(), plan.generator));
    particles.assign(rows, half);
    stage.moves = std::max(stage.moves, work.moves);
    stage.acceptance += work.acceptance / 2;
    stage.evaluations += work.evaluations;
  }
}

/// The runs' estimates are unbiased for the evidence itself, so it is those that are averaged.
void combine_evidence(const Tensor& log_evidences, double least_variance, SmcResult& result) {
  const auto runs = static_cast<double>(log_evidences.size(0));
  result.log_evidence = log_evidences.logsumexp(0).item<double>() - std::log(runs);
  const double spread = runs > 1 ? log_evidences.var().item<double>() : 0;
  result.log_evidence_error = std::sqrt(std::max(spread, least_variance) / runs);
}

void warn_of_degeneracy(const Plan& plan, SmcResult& result) {
  constexpr double kLeastSurvivors = 20;
  if (result.stages.empty()) return;
  const SmcStage worst = std::ranges::min(result.stages, {}, &SmcStage::survival);
  if (const double survivors = worst.survival * static_cast<double>(plan.particles); survivors < kLeastSurvivors) {
    result.draws.add_warning(
        fmt::format("Only {:.0f} particles of one run survived the stage at {:.3g}, so part of the posterior may have "
                    "been lost. Use more particles, or a narrower prior.",
                    survivors, worst.level));
  }
}

}  // namespace

Particles Particles::select(const Tensor& rows) const {
  return {points.index_select(0, rows), log_prior.index_select(0, rows), score.index_select(0, rows)};
}

void Particles::assign(const Tensor& rows, const Particles& other) const {
  points.index_copy_(0, rows, other.points);
  log_prior.index_copy_(0, rows, other.log_prior);
  score.index_copy_(0, rows, other.score);
}

void Plan::check() const {
  require(runs > 0, "{}: runs is {}; it must be positive", owner, runs);
  require(particles >= 10, "{}: particles is {}; it must be at least 10", owner, particles);
  require(survival > 0 && survival < 1, "{}: survival is {}; it must lie in (0, 1)", owner, survival);
  require(max_stages > 0, "{}: max_stages is {}; it must be positive", owner, max_stages);
}

SmcResult follow(Path& path, Particles particles, const Plan& plan, const Describe& describe) {
  SmcResult result;
  const Tensor log_evidences = at::zeros({plan.runs}, at::kDouble);
  double least_variance = 0;  // of one run's log evidence, if every stage began with independent particles
  while (std::ssize(result.stages) < plan.max_stages) {
    const std::optional<Path::Step> step = path.advance(particles);
    if (!step) break;
    const Tensor peak = step->log_weights.amax(1, /*keepdim=*/true);
    const Tensor weights = (step->log_weights - peak).exp();
    const Tensor survival = weights.mean(1).square() / weights.square().mean(1);
    log_evidences.add_(weights.mean(1).log() + peak.squeeze(1));
    least_variance += (1 / survival - 1).mean().item<double>() / static_cast<double>(plan.particles);
    particles = particles.select(resampled_rows(weights, plan.generator));
    SmcStage stage{.level = step->level, .survival = survival.min().item<double>()};
    move_in_halves(path, particles, plan, stage);
    result.stages.push_back(stage);
  }
  const auto by_run = [&](const Tensor& all) { return all.unflatten(0, {plan.runs, plan.particles}); };
  result.draws = describe({by_run(particles.points), by_run(particles.log_prior), by_run(particles.score)});
  combine_evidence(log_evidences, least_variance, result);
  warn_of_degeneracy(plan, result);
  return result;
}

void warn_of_evidence(SmcResult& result) {
  constexpr double kMostError = 0.5;
  if (result.stages.empty() || !(result.log_evidence_error > kMostError)) return;
  result.draws.add_warning(fmt::format("The error of the log evidence is {:.2g}, above {}. Use more particles.",
                                       result.log_evidence_error, kMostError));
}

int64_t accept(const Particles& particles, const Tensor& rows, const Particles& offered, const Tensor& gain,
               const Generator& generator) {
  const Tensor excess = gain - uniform_noise(gain, generator).log_();
  const std::span<const double> excesses = numbers_in(excess);
  const auto targets = rows.accessor<int64_t, 1>();
  const auto copy_accepted = [&](const Tensor& to, const Tensor& from) {
    const int64_t width = to.numel() / to.size(0);
    const Tensor flat = from.contiguous();
    const auto* source = flat.const_data_ptr<double>();
    auto* target = to.data_ptr<double>();
    for (int64_t i = 0; i < targets.size(0); ++i) {
      if (excesses[i] > 0) std::copy_n(source + (i * width), width, target + (targets[i] * width));
    }
  };
  copy_accepted(particles.points, offered.points);
  copy_accepted(particles.log_prior, offered.log_prior);
  copy_accepted(particles.score, offered.score);
  return std::ranges::count_if(excesses, [](double each) { return each > 0; });
}

int64_t jump(const Particles& particles, const Tensor& rows, const Particles& offered, const Proposal& proposal,
             double beta, const Generator& generator) {
  const auto log_ratio = [&](const Particles& some) {
    return some.log_prior.add(some.score, beta).sub_(proposal.log_density(some.points));
  };
  return accept(particles, rows, offered, log_ratio(offered).sub_(log_ratio(particles).index_select(0, rows)),
                generator);
}

}  // namespace particles

std::ostream& operator<<(std::ostream& stream, const SmcResult& result) {
  int64_t evaluations = 0;
  for (const SmcStage& stage : result.stages) evaluations += stage.evaluations;
  if (!result.stages.empty()) {
    stream << fmt::format("{} stages reached the level {:.4g}, with {} evaluations. ", result.stages.size(),
                          result.stages.back().level, evaluations);
  }
  return stream << fmt::format("The log evidence is {:.3f} ± {:.2g}.\n", result.log_evidence, result.log_evidence_error)
                << result.draws;
}

}  // namespace credence
