#include <ATen/ATen.h>
#include <credence/mcmc/random_walk.h>

#include "mcmc/ellipsoid.h"
#include "mcmc/serial_algebra.h"
#include "mcmc/tuning.h"
#include "mcmc/windows.h"

namespace credence {
namespace mcmc {
namespace {

/// The best step for a standard normal, times the root of its dimension.
constexpr double kBestWalkStep = 2.38;

class RandomWalkKernel final : public Kernel {
 public:
  RandomWalkKernel(Evaluator& evaluator, int64_t proposals)
      : metric(evaluator.dimension()),
        evaluator_(evaluator),
        proposals_(proposals),
        noise_(metric.scaling().size),
        offset_(metric.scaling().size) {}

  Info step(State& state, ScalarRandom& random) override {
    const size_t dimension = state.position.size();
    acceptance = 0;
    for (int64_t proposal = 0; proposal < proposals_; ++proposal) {
      std::generate_n(noise_.begin(), dimension, [&] { return random.normal(); });
      std::ranges::fill(offset_, 0);
      simd::displace(metric.scaling(), noise_.data(), step_size, offset_.data());
      acceptance += propose(state, 0, std::span(offset_).first(dimension), random) / static_cast<double>(proposals_);
    }
    return {{"acceptance_rate", acceptance}, {"step_size", step_size}};
  }

  /// Proposes to add `offset` to the coordinates from `first` on, and gives the probability of accepting that.
  double propose(State& state, size_t first, std::span<const double> offset, ScalarRandom& random) {
    proposed_ = state;
    for (size_t i = 0; i < offset.size(); ++i) proposed_.position[first + i] += offset[i];
    proposed_.evaluate(evaluator_);
    if (!std::isfinite(proposed_.log_density)) return 0;
    const double probability = std::exp(std::min(proposed_.log_density - state.log_density, 0.0));
    if (random.uniform() < probability) std::swap(state, proposed_);
    return probability;
  }

  PackedEllipsoid metric;
  double step_size = 1;
  double acceptance = 0;  // in the last step

 private:
  Evaluator& evaluator_;
  int64_t proposals_;
  Padded noise_, offset_;
  State proposed_;
};

/// The covariance of the window's draws. With kAuto it is diagonal unless the correlations are more than noise.
Ellipsoid covariance_metric(const Windows& window, const std::vector<double>& scales, Metric kind) {
  const int64_t dimension = std::ssize(scales);
  const double ratio = static_cast<double>(dimension) / static_cast<double>(window.draws());
  const bool has_enough = ratio < 0.25;
  if (kind == Metric::kDiagonal || (kind == Metric::kAuto && !has_enough)) return {.scales = scales};

  const SerialAlgebra serial;
  const at::ArrayRef<double> positions(window.cloud().positions.data(), window.cloud().positions.size());
  const Tensor covariance = (at::tensor(positions).view({-1, dimension}) / at::tensor(scales)).t().cov();
  if (!std::isfinite(covariance.sum().item<double>())) return {.scales = scales};
  const auto [variances, axes] = at::linalg_eigh(covariance.view({dimension, dimension}));
  const Tensor stretches = (variances.clamp_min(0) + (has_enough ? 1e-10 : ratio)).sqrt();
  // Marchenko and Pastur's edges, for draws of which about a quarter count as independent.
  const bool is_noise = (stretches - 1).abs().max().item<double>() < 2 * std::sqrt(ratio);
  if (!(variances[-1].item<double>() > 0) || (kind == Metric::kAuto && is_noise)) return {.scales = scales};
  return {scales, axes.t(), stretches};
}

class TunedRandomWalk final : public Kernel {
 public:
  TunedRandomWalk(const Context& context, const Tuning& tuning, int64_t proposals)
      : kernel_(context.evaluator, proposals),
        tuning_(tuning),
        windows_(context.warmup, 1000, 20),
        scales_(context.evaluator.dimension(), 1) {
    restart_step_size();
  }

  Info step(State& state, ScalarRandom& random) override { return kernel_.step(state, random); }

  void warm_up(State& state, ScalarRandom& random) override {
    const bool learns_metric = tuning_.metric != Metric::kIdentity;
    if (learns_metric && windows_.count() == 0 && !windows_.are_over()) {
      sweep(state, random);
      if (windows_.add(state)) kernel_.metric.set({.scales = scales_});
      return;
    }
    kernel_.step(state, random);
    if (!is_tuning()) return;
    const double target = tuning_.target_acceptance.value_or(0.234 + 0.206 / static_cast<double>(scales_.size()));
    const double next_size = averaging_->update(kernel_.acceptance - target);
    const bool ends_window = windows_.add(state);
    kernel_.step_size = tuning_.step_size.value_or(is_tuning() ? next_size : averaging_->average());
    if (ends_window && learns_metric) update_metric();
  }

  [[nodiscard]] bool is_tuning() const override { return !windows_.is_warmup_over(); }

 private:
  /// Moves one coordinate at a time, which finds each one's scale however much they differ.
  void sweep(State& state, ScalarRandom& random) {
    constexpr size_t kSweeps = 5;
    for (size_t index = 0; index < kSweeps * scales_.size(); ++index) {
      const size_t coordinate = index % scales_.size();
      const double offset = kBestWalkStep * scales_[coordinate] * random.normal();
      scales_[coordinate] *= std::exp(kernel_.propose(state, coordinate, {&offset, 1}, random) - 0.44);
    }
  }

  void update_metric() {
    std::vector<double> scales = column_deviations(windows_.cloud().positions, windows_.draws());
    for (size_t i = 0; i < scales.size(); ++i) scales[i] = std::isnormal(scales[i]) ? scales[i] : scales_[i];
    if (windows_.are_over() && (windows_.drifts() || largest_ratio(scales, scales_) > 2)) windows_.extend();
    scales_ = std::move(scales);
    kernel_.metric.set(covariance_metric(windows_, scales_, tuning_.metric));
    restart_step_size();
  }

  void restart_step_size() {
    kernel_.step_size = tuning_.step_size.value_or(kBestWalkStep / std::sqrt(static_cast<double>(scales_.size())));
    averaging_.emplace(kernel_.step_size, 10);
  }

  RandomWalkKernel kernel_;
  Tuning tuning_;
  Windows windows_;
  std::vector<double> scales_;
  std::optional<DualAveraging> averaging_;
};

}  // namespace

Sampler random_walk_sampler(const RandomWalkOptions& options) {
  const Tuning tuning{options.metric(), options.target_acceptance(), options.step_size()};
  tuning.check("random_walk");
  const std::optional<int64_t> proposals = options.proposals();
  require(proposals.value_or(1) >= 1, "random_walk: proposals is {}, but must be at least 1", proposals.value_or(1));
  const auto make = [=](const Context& context) {
    return std::make_unique<TunedRandomWalk>(context, tuning, proposals.value_or(5 * context.evaluator.dimension()));
  };
  return {.make = make, .wanted = {.gradient = false}};
}

}  // namespace mcmc

Draws random_walk(const Posterior& posterior, const RandomWalkOptions& options) {
  return run_chains(posterior, mcmc::random_walk_sampler(options), options);
}

}  // namespace credence
