#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <credence/core/error.h>
#include <credence/replay/primitives.h>
#include <credence/smc/smc.h>

#include "evidence/estimator.h"
#include "joint/many_points.h"
#include "smc/columns.h"
#include "smc/glide.h"

namespace credence {
namespace {

using particles::Particles;
using particles::Proposal;

/// The greatest rise in beta, up to `most`, after which every run keeps that effective share of its possible particles.
double greatest_rise(const Tensor& log_likelihoods, double survival, double most) {
  const at::AutoDispatchBelowADInplaceOrView quick_dispatch;
  const Tensor centred = log_likelihoods - log_likelihoods.amax(1, /*keepdim=*/true);
  const Tensor wanted = survival * centred.isfinite().sum(1).to(at::kDouble);
  const auto keeps_enough = [&](double rise) {
    const Tensor weights = (rise * centred).clamp_min_(-300).exp_();  // underflow would be slow
    return replay::holds(weights.sum(1).square() >= wanted * weights.square().sum(1));
  };
  if (keeps_enough(most)) return most;
  double low = -700;
  double high = std::log(most);
  while (high - low > 0.01) {
    const double middle = (low + high) / 2;
    (keeps_enough(std::exp(middle)) ? low : high) = middle;
  }
  return std::exp(low);
}

class TemperedPath final : public particles::Path {
 public:
  TemperedPath(const Posterior& posterior, const SmcOptions& options, Replay replay)
      : options_(options),
        values_(posterior, {.gradient = false, .tempering = true, .threads = threads()}, replay),
        gradients_(posterior, {.tempering = true, .threads = threads()}, replay),
        step_(std::pow(static_cast<double>(posterior.dimension()), -0.25)) {}

  Particles scored(const Tensor& points) {
    Particles result{points, at::empty({points.size(0)}, at::kDouble), at::empty({points.size(0)}, at::kDouble)};
    values_.evaluate_many(numbers_in(points),
                          {.log_prior = numbers_in(result.log_prior), .log_likelihood = numbers_in(result.score)});
    result.score.masked_fill_(result.log_prior == -HUGE_VAL, -HUGE_VAL);
    return result;
  }

  std::optional<Step> advance(const Particles& particles) override {
    if (beta_ == 1) return std::nullopt;
    const Tensor scores = particles.score.view({options_.runs(), -1});
    if (!replay::holds(scores.isfinite().any(1))) {
      throw NumericalError(
          fmt::format("smc: the likelihood is zero, or the model refuses the point, at all {} draws "
                      "from the prior in one run. Narrow the prior, or use more particles",
                      scores.size(1)));
    }
    const double rise = greatest_rise(scores, options_.survival(), 1 - beta_);
    beta_ = rise == 1 - beta_ ? 1 : beta_ + rise;
    return Step{beta_, rise * scores};
  }

  // Jumps cost one evaluation and cross between modes, but fail where no mixture of normals is near the target.
  // Hamiltonian moves then take over. The last stage always has them, for the tails.
  Work move(const Particles& particles, const Proposal& proposal) override {
    const bool is_last = beta_ == 1;
    const auto count = static_cast<double>(particles.size());
    const double forgotten = (is_last ? 0.05 : 0.2) + (2 / std::sqrt(count));
    const auto state = [&] {
      return particles::unit_columns(at::cat({particles.score.unsqueeze(1), particles.points}, 1));
    };
    const Tensor start = state();
    Work work;
    double last_memory = 1;
    double score_memory = 1;
    while (work.moves < options_.max_moves()) {
      const Particles offered = scored(proposal.sample(particles.size(), options_.generator()));
      const Tensor rows = at::randperm(particles.size(), options_.generator(), at::kLong);
      const int64_t jumped = jump(particles, rows, offered, proposal, beta_, options_.generator());
      work.acceptance += ((static_cast<double>(jumped) / count) - work.acceptance) / static_cast<double>(++work.moves);
      work.evaluations += particles.size();
      const bool glides = (is_last && work.moves == 1) || work.acceptance < 0.4 || work.moves > 3;
      if (glides) work.evaluations += glide(particles, proposal);
      const Tensor memories = particles::correlations(start, state()).abs();
      score_memory = memories[0].item<double>();
      const auto memory = memories.max().item<double>();
      // Particles that keep to their own modes never forget those.
      const bool has_stalled = glides && score_memory < forgotten && memory > last_memory - 0.01;
      if (memory < forgotten || has_stalled) break;
      last_memory = memory;
    }
    worst_memory_ = is_last ? std::max(worst_memory_, score_memory) : 0;
    return work;
  }

  [[nodiscard]] particles::Breadth breadth() const override { return {.widening = 1, .tails = 0.1}; }

  /// The product of the stages' weights runs low where particles lag behind the target, as in the funnel that a vague
  /// prior on a scale makes. All runs lag alike, so their spread does not show it. A bridge from the last particles to
  /// a mixture does not depend on the path, and takes over if it is sound and more precise.
  void bridge_evidence(SmcResult& result) {
    if (beta_ < 1) return;
    const std::vector<Tensor> halves = result.draws.unconstrained().chunk(2, 1);
    const Tensor lp = result.draws.statistics()["lp"].chunk(2, 1)[1];
    const Tensor held_out = halves[1].flatten(0, 1);
    const Proposal proposal(halves[0].flatten(0, 1), held_out, breadth(), options_.generator());
    const Particles offered = scored(proposal.sample(held_out.size(0), options_.generator()));
    result.stages.back().evaluations += offered.size();
    const Tensor at_offered = (offered.log_prior + offered.score - proposal.log_density(offered.points))
                                  .nan_to_num(-HUGE_VAL, -HUGE_VAL, -HUGE_VAL);
    if (!replay::holds(at_offered.isfinite().any())) return;
    const BridgeResult bridge = bridging::estimate({lp - proposal.log_density(held_out).view_as(lp)},
                                                   {at_offered.unsqueeze(0), /*are_independent=*/true});
    // Where the mixture fits closely, the error lies in the tails, and n particles may miss a share 3 / n of those.
    const double error = std::hypot(bridge.standard_error, 3 / bridge.ess);
    // Too few draws to judge its error well still beat stages that may be nats off.
    constexpr double kLeastShared = 20;
    const bool is_sound = bridge.is_reliable() || bridge.overlap * bridge.ess >= kLeastShared;
    if (!is_sound || error >= result.log_evidence_error) return;
    result.log_evidence = bridge.log_evidence;
    result.log_evidence_error = error;
  }

  /// For the last particles, [runs, particles, D].
  bool verify(const Tensor& points) {
    for (const Tensor& run : points.unbind()) {
      for (const Tensor& z : {run[0], run[-1]}) {
        if (!values_.verify(numbers_in(z)) || !gradients_.verify(numbers_in(z))) return false;
      }
    }
    return true;
  }

  void add_warnings(Draws& draws) const {
    constexpr double kMostMemory = 0.5;
    if (beta_ < 1) {
      draws.add_warning(
          fmt::format("The inverse temperature reached only {:.3g} in {} stages, so neither the draws nor "
                      "the evidence are the posterior's. Raise max_stages.",
                      beta_, options_.max_stages()));
    }
    if (worst_memory_ > kMostMemory) {
      draws.add_warning(
          fmt::format("The particles hardly moved: their log likelihoods kept a correlation of {:.2f} "
                      "through the last stage. Raise max_moves, or reparameterise the model.",
                      worst_memory_));
    }
  }

 private:
  [[nodiscard]] int64_t threads() const { return options_.threads() > 0 ? options_.threads() : at::get_num_threads(); }

  /// Moves for about a quarter of a normal's period, tunes the step for next time, and gives the evaluations.
  int64_t glide(const Particles& particles, const Proposal& proposal) {
    constexpr double kTargetAcceptance = 0.75;
    const auto leapfrogs = static_cast<int64_t>(std::clamp(std::round(1.6 / step_), 2.0, 32.0));
    gradients_.set_inverse_temperature(beta_);
    const double rate =
        particles::glide(particles, gradients_, {proposal.scale_tril(), step_, leapfrogs}, options_.generator());
    step_ = std::clamp(step_ * std::exp(1.5 * (rate - kTargetAcceptance)), 1e-12, 0.8);
    return particles.size() * (leapfrogs + 1);
  }

  const SmcOptions& options_;
  Evaluator values_;
  Evaluator gradients_;
  double beta_ = 0;
  double step_;
  double worst_memory_ = 0;
};

/// Nothing, if a replay proved to differ from the model's own code.
std::optional<SmcResult> temper(const Posterior& posterior, const SmcOptions& options, const particles::Plan& plan,
                                Replay replay) {
  TemperedPath path(posterior, options, replay);
  const Particles start = path.scored(posterior.sample_prior(plan.runs * plan.particles, plan.generator));
  SmcResult result = follow(path, start, plan, [&](const Particles& last) {
    return Draws(posterior.constrain(last.points), {{"lp", last.log_prior + last.score}}, last.points);
  });
  result.stages.front().evaluations += start.size();
  path.add_warnings(result.draws);
  path.bridge_evidence(result);
  particles::warn_of_evidence(result);
  if (!path.verify(result.draws.unconstrained())) return std::nullopt;
  return result;
}

}  // namespace

SmcResult smc(const Posterior& posterior, const SmcOptions& options) {
  const particles::Plan plan{
      "smc", options.runs(), options.particles(), options.survival(), options.max_stages(), options.generator()};
  plan.check();
  require(options.max_moves() > 0, "smc: max_moves is {}; it must be positive", options.max_moves());
  require(options.threads() >= 0, "smc: threads is {}; it must not be negative", options.threads());
  require(
      posterior.has_proper_prior(),
      "smc: a variable has a flat prior, or the posterior is a bare log density; it must start from a proper prior");
  if (auto result = temper(posterior, options, plan, Replay::kYes)) return *std::move(result);
  return temper(posterior, options, plan, Replay::kNo).value();
}

}  // namespace credence
