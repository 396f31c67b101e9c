#include "mcmc/hamiltonian_tuning.h"

#include "mcmc/approach.h"
#include "mcmc/fisher_metric.h"
#include "mcmc/windows.h"

namespace credence::mcmc {
namespace {

class TunedHamiltonian final : public Kernel {
 public:
  TunedHamiltonian(std::unique_ptr<HamiltonianKernel> kernel, const Tuning& tuning, std::optional<int64_t> warmup)
      : kernel_(std::move(kernel)), tuning_(tuning), windows_(warmup, kLeastWarmup, 8) {}

  Info step(State& state, ScalarRandom& random) override {
    if (!averaging_) restart_step_size(state, random);
    return kernel_->step(state, random);
  }

  void warm_up(State& state, ScalarRandom& random) override {
    if (!averaging_ && tuning_.metric != Metric::kIdentity)
      kernel_->metric.set({.scales = local_scales(kernel_->evaluator(), state)});
    step(state, random);
    if (!is_tuning()) return;
    const Transition& transition = kernel_->transition();
    window_steps_ += transition.steps;
    if (transition.diverged && has_settled_step_size()) caution_ += (1 - caution_) * 0.4;
    const double next_size = averaging_->update(transition.acceptance - target_acceptance());
    const bool ends_window = windows_.add(state);
    const double size = ends_window || !is_tuning() ? averaging_->average() : next_size;
    if (!tuning_.step_size) kernel_->step_size = std::min(size, longest_step()) / (is_tuning() ? 1 : 1 + severity_);
    if (!ends_window) return;
    end_window();
    restart_step_size(state, random);
  }

  [[nodiscard]] bool is_tuning() const override { return !windows_.is_warmup_over(); }

 private:
  /// In these, the metric is still poor and the step size changes quickly.
  static constexpr int64_t kEarlyWindows = 3;
  /// In these, trajectories are cut short.
  static constexpr int64_t kShortWindows = 5;

  [[nodiscard]] bool is_early() const { return !windows_.are_over() && windows_.count() < kEarlyWindows; }
  [[nodiscard]] bool has_settled_step_size() const { return !is_early() && averaging_->count() >= 10; }
  [[nodiscard]] double target_acceptance() const { return tuning_.target_acceptance.value_or(0.8 + 0.17 * caution_); }
  [[nodiscard]] bool may_be_dense() const {
    return (tuning_.metric == Metric::kAuto || tuning_.metric == Metric::kDense) && kernel_->dimension() > 1;
  }

  /// Three steps of just over a unit make a standard normal's trajectory turn. Longer ones are accepted, but save
  /// little and can diverge in the tails.
  [[nodiscard]] double longest_step() const { return kernel_->is_standardised ? 1.05 : HUGE_VAL; }

  void end_window() {
    const std::vector<double> scales = fisher_scales(windows_.cloud(), kernel_->metric.get().scales);
    const bool has_settled = !windows_.drifts() && largest_ratio(scales, last_scales_) < 2;
    if (windows_.are_over() && (!has_settled || needs_more_draws())) windows_.extend();
    if (windows_.are_over()) {
      if (tuning_.metric == Metric::kAuto) kernel_->bends = Bends::fit(windows_.cloud());
      // Until now the plain leapfrog's longer trajectories have served to explore wide directions.
      kernel_->is_standardised =
          tuning_.metric != Metric::kIdentity && !tuning_.target_acceptance && !tuning_.step_size;
    }
    if (kernel_->bends) {
      const Cloud straight = kernel_->bends->straightened(windows_.cloud());
      update_metric(straight, fisher_scales(straight, scales));
    } else {
      update_metric(windows_.cloud(), scales);
    }
    // Divergences under an earlier metric say little of the last.
    if (!windows_.are_over()) caution_ /= 2;
    last_scales_ = scales;
    window_steps_ = 0;
  }

  /// Whether trajectories are long, and a longer window could find the correlations that make them so.
  [[nodiscard]] bool needs_more_draws() const {
    const int64_t dimension = kernel_->dimension();
    return may_be_dense() && window_steps_ > 100 * windows_.length() && windows_.draws() < 2 * dimension &&
           (dimension <= 150 || kernel_->metric.get().rank() > 0);
  }

  void update_metric(const Cloud& cloud, const std::vector<double>& scales) {
    PackedEllipsoid& metric = kernel_->metric;
    if (tuning_.metric != Metric::kIdentity && metric.get().rank() == 0) metric.set({.scales = scales});
    // Before the last window, correlations are sought only if that is cheap beside the steps it could save.
    const auto spare_steps = static_cast<double>(window_steps_ - 5 * windows_.length());
    const bool is_worthwhile = may_be_dense() && windows_.draws() >= 8 &&
                               spare_steps > 0.3 * FisherFit::cost_in_steps(windows_.draws(), kernel_->dimension());
    if (!is_worthwhile && !windows_.are_over()) return;

    const FisherFit fit(cloud, scales);
    if (may_be_dense()) metric.set(tuning_.metric == Metric::kDense ? fit.dense() : fit.automatic());
    // Where the curvature varies, a step that suits the average diverges in the narrow parts.
    if (!windows_.are_over()) return;
    caution_ = std::max(caution_, std::min(fit.nonlinearity() / 0.08, 1.0));
    // Separate modes look as far from normal, but their trajectories are short.
    const bool is_winding = window_steps_ > 10 * windows_.length();
    severity_ =
        is_winding && kernel_->is_standardised ? std::max(0.0, std::min((fit.nonlinearity() - 0.4) / 0.2, 1.0)) : 0;
  }

  void restart_step_size(const State& state, ScalarRandom& random) {
    const bool is_short = !windows_.are_over() && windows_.count() < kShortWindows;
    kernel_->most_steps = is_short ? std::min(16 << windows_.count(), 128) - 1 : std::numeric_limits<int64_t>::max();
    kernel_->step_size =
        tuning_.step_size ? *tuning_.step_size : std::min(search_step_size(state, random), longest_step());
    averaging_.emplace(kernel_->step_size, is_early() ? 10 : 4);
  }

  /// Doubles or halves the step size up to where one step's energy error passes a bound.
  double search_step_size(const State& state, ScalarRandom& random) const {
    Particle start(kernel_->dimension());
    const double energy = kernel_->launch(start, state, random);
    const auto is_accurate = [&](double size) {
      Particle particle = start;
      return std::abs(kernel_->leapfrog(particle, size) - energy) < 0.5;
    };
    double size = kernel_->step_size;
    if (is_accurate(size)) {
      // Under a fitted metric, no stable step is much longer than a unit.
      const double most = tuning_.metric == Metric::kIdentity || windows_.count() == 0 ? 1e10 : 1.5;
      while (2 * size < most && is_accurate(2 * size)) size *= 2;
      return size;
    }
    do {
      size /= 2;
    } while (size > 1e-100 && !is_accurate(size));
    return size;
  }

  std::unique_ptr<HamiltonianKernel> kernel_;
  Tuning tuning_;
  Windows windows_;
  std::optional<DualAveraging> averaging_;
  std::vector<double> last_scales_ = kernel_->metric.get().scales;
  int64_t window_steps_ = 0;
  double caution_ = 0;   // from 0 to 1: how far the default target is raised
  double severity_ = 0;  // from 0 to 1: how far the kept step is cut, for narrow parts that the warm-up missed
};

}  // namespace

std::unique_ptr<Kernel> tuned(std::unique_ptr<HamiltonianKernel> kernel, const Tuning& tuning,
                              std::optional<int64_t> warmup) {
  return std::make_unique<TunedHamiltonian>(std::move(kernel), tuning, warmup);
}

}  // namespace credence::mcmc
