#include "mcmc/hamiltonian_tuning.h"

#include "mcmc/fisher_metric.h"
#include "mcmc/windows.h"

namespace credence::mcmc {
namespace {

class TunedHamiltonian final : public Kernel {
 public:
  TunedHamiltonian(std::unique_ptr<HamiltonianKernel> kernel, const Tuning& tuning, std::optional<int64_t> warmup)
      : kernel_(std::move(kernel)), tuning_(tuning), windows_(warmup, knob("WARM", 300), knob("FIRST", 5)) {}

  Info step(State& state, ScalarRandom& random) override {
    if (!averaging_) start(state, random);
    return kernel_->step(state, random);
  }

  void warm_up(State& state, ScalarRandom& random) override {
    step(state, random);
    if (windows_.is_warmup_over()) return;
    const Transition& transition = kernel_->transition();
    window_steps_ += transition.steps;
    const double next_size = averaging_->update(transition.acceptance);
    const bool ends_window = windows_.add(state);
    if (!tuning_.step_size) kernel_->step_size = ends_window || !is_tuning() ? averaging_->average() : next_size;
    if (!ends_window) return;
    end_window();
    restart_step_size(state, random);
  }

  [[nodiscard]] bool is_tuning() const override { return !windows_.is_warmup_over(); }

 private:
  void start(const State& state, ScalarRandom& random) {
    if (tuning_.metric != Metric::kIdentity && !windows_.are_over()) {
      // A unit or so from the mode of a normal, the gradient is about its precision.
      std::vector<double> scales = state.gradient;
      for (double& scale : scales) scale = 1 / std::sqrt(std::max(std::abs(scale), 1.0));
      kernel_->metric.set({.scales = std::move(scales)});
    }
    restart_step_size(state, random);
  }

  void end_window() {
    const std::vector<double> before = kernel_->metric.get().scales;
    const std::vector<double> scales = tuning_.metric == Metric::kIdentity ? before : fisher_scales(windows_, before);
    if (windows_.are_over() &&
        (windows_.drifts() || largest_ratio(scales, last_scales_) > knob("RATIO", 2) || needs_more_draws()))
      windows_.extend();
    last_scales_ = scales;
    update_metric(scales);
    if (knob("SHOW", 0) > 0)
      fmt::println("window {} n {} steps/draw {:.1f} eps {:.3g} rank {} drift {} ratio {:.2f}", windows_.count(),
                   windows_.draws(), 1.0 * window_steps_ / windows_.draws(), kernel_->step_size,
                   kernel_->metric.get().rank(), windows_.drifts(), largest_ratio(scales, before));
    window_steps_ = 0;
  }

  /// Whether trajectories are long, and a longer window could find the correlations that make them so.
  [[nodiscard]] bool needs_more_draws() const {
    const int64_t dimension = kernel_->dimension();
    return may_be_dense() && window_steps_ > 100 * windows_.draws() && windows_.draws() < 2 * dimension &&
           dimension <= 500;
  }

  [[nodiscard]] bool may_be_dense() const {
    return tuning_.metric == Metric::kAuto || tuning_.metric == Metric::kDense;
  }

  void update_metric(const std::vector<double>& scales) {
    // Before the last window, correlations are sought only if that is cheap beside the steps it could save.
    const int64_t draws = windows_.draws();
    const auto spare_steps = static_cast<double>(window_steps_ - 5 * draws);
    const bool is_worthwhile =
        windows_.are_over() ||
        (draws >= 8 && spare_steps > knob("SPARE", 1) * steps_per_estimate(draws, kernel_->dimension()));
    if (may_be_dense() && is_worthwhile && kernel_->dimension() > 1) {
      const auto estimate = tuning_.metric == Metric::kDense ? dense_metric : automatic_metric;
      kernel_->metric.set(estimate(windows_, scales));
    } else if (kernel_->metric.get().rank() == 0) {
      kernel_->metric.set({.scales = scales});
    }
  }

  void restart_step_size(const State& state, ScalarRandom& random) {
    const bool is_early = !windows_.are_over() && windows_.count() < 5;
    kernel_->most_steps =
        is_early ? (int64_t(knob("MOST", 16)) << windows_.count()) - 1 : std::numeric_limits<int64_t>::max();
    kernel_->step_size = tuning_.step_size ? *tuning_.step_size : search_step_size(state, random);
    averaging_.emplace(kernel_->step_size, tuning_.target_acceptance, is_early ? knob("EGAIN", 10) : knob("GAIN", 4));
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
  std::vector<double> last_scales_;
  int64_t window_steps_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> tuned(std::unique_ptr<HamiltonianKernel> kernel, const Tuning& tuning,
                              std::optional<int64_t> warmup) {
  return std::make_unique<TunedHamiltonian>(std::move(kernel), tuning, warmup);
}

}  // namespace credence::mcmc
