#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/core/tasks.h>
#include <credence/mcmc/chains.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <ranges>

#include "mcmc/approach.h"
#include "mcmc/statistics.h"
#include "mcmc/windows.h"
#include "training/progress.h"

namespace credence {
namespace mcmc {
namespace {

void check_settings(const ChainSettings& settings) {
  const auto require_at_least = [](std::string_view name, int64_t value, int64_t least) {
    require(value >= least, "MCMC: {} is {}, but must be at least {}", name, value, least);
  };
  require_at_least("chains", settings.chains, 1);
  require_at_least("warmup", settings.warmup.value_or(0), 0);
  require_at_least("draws", settings.draws, 1);
  require_at_least("thin", settings.thin, 1);
  require_at_least("threads", settings.threads.value_or(1), 1);
  require(settings.start_radius >= 0 && std::isfinite(settings.start_radius),
          "MCMC: start_radius is {}, but must be finite and not negative", settings.start_radius);
}

/// One bar for all chains.
class ChainProgress {
 public:
  explicit ChainProgress(const ChainSettings& settings)
      : total_(settings.chains * (settings.warmup.value_or(kLeastWarmup) + settings.draws * settings.thin)) {
    if (settings.progress.value_or(isatty(STDERR_FILENO) != 0)) bar_.emplace();
  }

  /// An `extra` step is one by which a warm-up grew.
  void count_step(bool extra = false) {
    if (!bar_) return;
    const std::scoped_lock lock(mutex_);
    total_ += extra ? 1 : 0;
    ++done_;
    bar_->update(static_cast<double>(done_) / static_cast<double>(total_),
                 [&] { return fmt::format("step {}/{}", done_, total_); });
  }

 private:
  std::mutex mutex_;
  std::optional<Progress> bar_;
  int64_t total_;
  int64_t done_ = 0;
};

/// A chain that has yet to take its first step.
struct ChainStart {
  ScalarRandom random;
  Evaluator evaluator;
  State state;
  double log_mass = 0;  // near the state, if it has climbed
};

/// What a chain tells of its evaluator.
struct Outcome {
  bool is_verified = true;
  int64_t refusals = 0;  // after the warm-up, in which wild points are to be expected
  std::string last_refusal, eager_reason;
};

/// All chains, from given seeds, with or without replay.
class ChainRun {
 public:
  ChainRun(const Posterior& posterior, const Sampler& sampler, const ChainSettings& settings,
           std::span<const uint64_t> seeds, Replay replay)
      : posterior_(posterior),
        sampler_(sampler),
        settings_(settings),
        replay_(replay),
        progress_(settings),
        points_(at::empty({settings.chains, settings.draws, posterior.dimension()}, at::kDouble)),
        logs_(settings.chains, StatisticsLog(settings.draws)),
        outcomes_(settings.chains) {
    const int64_t threads = settings.threads.value_or(0);
    std::vector<std::unique_ptr<ChainStart>> starts(settings.chains);
    std::vector<ScalarRandom> randoms(seeds.begin(), seeds.end());
    std::vector<State> states(settings.chains);
    Evaluator recorded(posterior, sampler.wanted, replay);  // once, for all chains
    run_tasks(settings.chains, threads, [&](int64_t chain, const std::stop_token&) {
      states[chain] = first_state(randoms[chain]);
      if (chain == 0) states[chain].evaluate(recorded);
    });
    run_tasks(settings.chains, threads, [&](int64_t chain, const std::stop_token&) {
      starts[chain] = start(randoms[chain], recorded.twin(), states[chain]);
    });
    rescue_stragglers(starts);
    run_tasks(settings.chains, threads, [&](int64_t chain, const std::stop_token& stop) {
      run(chain, *starts[chain], stop);
      starts[chain].reset();
    });
  }

  /// A replay is in doubt too if another chain found a reason not to use one.
  [[nodiscard]] bool is_verified() const {
    return std::ranges::all_of(outcomes_, [&](const Outcome& outcome) {
      return outcome.is_verified && outcome.eager_reason.empty() == outcomes_.front().eager_reason.empty();
    });
  }

  [[nodiscard]] Draws draws() const {
    Draws result(posterior_.constrain(points_), StatisticsLog::gather(logs_), points_);
    int64_t refusals = 0;
    std::string last_refusal, eager_reason;
    for (const Outcome& outcome : outcomes_) {
      refusals += outcome.refusals;
      if (outcome.refusals > 0) last_refusal = outcome.last_refusal;
      if (!outcome.eager_reason.empty()) eager_reason = outcome.eager_reason;
    }
    if (refusals > 0) {
      result.add_warning(
          fmt::format("The model refused {} points after warm-up, which counted as impossible. The last time: {}",
                      refusals, last_refusal));
    }
    if (replay_ == Replay::kYes && !eager_reason.empty())
      result.add_note("The model was not replayed, which is slower: " + eager_reason);
    return result;
  }

 private:
  [[nodiscard]] State first_state(ScalarRandom& random) const {
    const Tensor z = posterior_.start(make_generator(random.bits()), settings_.start_radius).contiguous();
    return {.position = {z.const_data_ptr<double>(), z.const_data_ptr<double>() + z.numel()},
            .gradient = std::vector<double>(sampler_.wanted.gradient ? z.numel() : 0)};
  }

  [[nodiscard]] std::unique_ptr<ChainStart> start(const ScalarRandom& random, Evaluator evaluator, State state) const {
    state.evaluate(evaluator);
    const double log_mass =
        sampler_.wanted.gradient && settings_.warmup != 0 ? approach_typical_set(evaluator, state) : 0;
    return std::make_unique<ChainStart>(ChainStart{random, std::move(evaluator), std::move(state), log_mass});
  }

  /// A chain that has climbed to a mode of negligible mass would stay there, so it starts where the best one does.
  void rescue_stragglers(std::span<const std::unique_ptr<ChainStart>> starts) const {
    const ChainStart& best = **std::ranges::max_element(starts, {}, &ChainStart::log_mass);
    for (const auto& chain : starts) {
      if (chain->log_mass < best.log_mass - 3 * typical_depth(posterior_.dimension())) chain->state = best.state;
    }
  }

  void run(int64_t chain, ChainStart& from, const std::stop_token& stop) {
    const int64_t dimension = posterior_.dimension();
    ScalarRandom& random = from.random;
    Evaluator& evaluator = from.evaluator;
    State& state = from.state;
    const std::unique_ptr<Kernel> kernel = sampler_.make({posterior_, evaluator, settings_.warmup});
    require(kernel != nullptr, "run_chains: the sampler's `make` gave null, but must give a kernel");

    const int64_t planned = settings_.warmup.value_or(kLeastWarmup);
    for (int64_t step = 0; step < planned || (!settings_.warmup && kernel->is_tuning()); ++step) {
      if (stop.stop_requested()) return;
      kernel->warm_up(state, random);
      progress_.count_step(step >= planned);
    }

    const int64_t early_refusals = evaluator.refusals();
    double* const kept = points_.data_ptr<double>() + chain * settings_.draws * dimension;
    for (int64_t draw = 0; draw < settings_.draws; ++draw) {
      for (int64_t step = 0; step < settings_.thin; ++step) {
        if (stop.stop_requested()) return;
        Info info = kernel->step(state, random);
        info.insert(info.begin(), {"lp", state.log_density});
        logs_[chain].add(draw, info);
        progress_.count_step();
      }
      if (std::ssize(state.position) != dimension)
        refuse("run_chains: a step left {} coordinates, but there must be {}", state.position.size(), dimension);
      std::ranges::copy(state.position, kept + draw * dimension);
    }
    outcomes_[chain] = {.is_verified = replay_ == Replay::kNo || verify(evaluator, chain, kept),
                        .refusals = evaluator.refusals() - early_refusals,
                        .last_refusal = evaluator.last_refusal(),
                        .eager_reason = evaluator.report().eager_reason};
  }

  /// A branch that the recording missed most likely shows at an extreme, so each chain checks the draws at both ends of
  /// a few coordinates of its own.
  bool verify(Evaluator& evaluator, int64_t chain, const double* kept) const {
    constexpr int64_t kCoordinates = 4;  // at least, among all chains
    const int64_t dimension = posterior_.dimension();
    const int64_t count = std::min(dimension, (kCoordinates + settings_.chains - 1) / settings_.chains);
    const int64_t spacing = std::max(dimension, settings_.chains * count);
    for (int64_t index = chain * count; index < (chain + 1) * count; ++index) {
      const int64_t coordinate = index * spacing / (settings_.chains * count) % dimension;
      const auto ends = std::ranges::minmax(std::views::iota(int64_t{0}, settings_.draws), {},
                                            [&](int64_t draw) { return kept[draw * dimension + coordinate]; });
      for (const int64_t draw : {ends.min, ends.max}) {
        if (!evaluator.verify({kept + draw * dimension, static_cast<size_t>(dimension)})) return false;
      }
    }
    return true;
  }

  const Posterior& posterior_;
  const Sampler& sampler_;
  const ChainSettings& settings_;
  Replay replay_;
  ChainProgress progress_;
  Tensor points_;  // [chain, draw, D]
  std::vector<StatisticsLog> logs_;
  std::vector<Outcome> outcomes_;
};

}  // namespace
}  // namespace mcmc

Draws run_chains(const Posterior& posterior, const mcmc::Sampler& sampler, const mcmc::ChainSettings& options) {
  mcmc::check_settings(options);
  require(sampler.make != nullptr, "run_chains: the sampler's `make` is empty, but must give a kernel");
  std::vector<uint64_t> seeds(options.chains);
  std::ranges::generate(seeds, [random = ScalarRandom::from(options.generator)]() mutable { return random.bits(); });

  if (options.replay) {
    const mcmc::ChainRun replayed(posterior, sampler, options, seeds, Replay::kYes);
    if (replayed.is_verified()) return replayed.draws();
  }
  // One chain's mismatch puts every chain's replay in doubt.
  Draws draws = mcmc::ChainRun(posterior, sampler, options, seeds, Replay::kNo).draws();
  if (options.replay)
    draws.add_note("A replay of the model differed from its own code, so the chains were run again without replay.");
  return draws;
}

}  // namespace credence
