#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/mcmc/replica_exchange.h>

#include "mcmc/ladder.h"

namespace credence {
namespace mcmc {
namespace {

/// Moves each replica with its own kernel, and then offers swaps to the even pairs or the odd ones in turn, so that a
/// replica keeps travelling the same way along the ladder. The chain's state is the coldest replica's.
class ExchangeKernel final : public Kernel {
 public:
  ExchangeKernel(const Context& context, const Sampler& sampler, std::vector<double> ladder, bool tunes_ladder)
      : evaluator_(context.evaluator),
        ladder_(std::move(ladder)),
        replicas_(ladder_.size()),
        swap_rates_(ladder_.size() - 1),
        rejections_(ladder_.size() - 1),
        last_round_(tunes_ladder ? context.warmup.value_or(0) / 2 : 0) {
    for (size_t k = 0; k < ladder_.size(); ++k) kernels_.push_back(sampler.make(context));
  }

  Info step(State& state, ScalarRandom& random) override {
    Info info;
    const bool has_returned = advance(state, random, [&](size_t k, State& replica) {
      const Info own = kernels_[k]->step(replica, random);
      if (k == 0) info = own;
    });
    for (const double beta : ladder_) info.push_back({"inverse_temperature", beta, Statistic::Kind::kElement});
    for (const double rate : swap_rates_) info.push_back({"swap_rate", rate, Statistic::Kind::kElement});
    info.push_back({"round_trips", static_cast<double>(has_returned), Statistic::Kind::kCount});
    return info;
  }

  void warm_up(State& state, ScalarRandom& random) override {
    advance(state, random, [&](size_t k, State& replica) { kernels_[k]->warm_up(replica, random); });
    // The ladder is fixed halfway, so that each kernel ends up tuned for its own rung.
    if (round_end_ > last_round_) return;
    for (size_t k = 0; k < rejections_.size(); ++k)
      rejections_[k] += (1 - swap_rates_[k]) / static_cast<double>(round_length_);
    if (steps_ < round_end_) return;
    ladder_ = equalised_ladder(ladder_, rejections_);
    std::ranges::fill(rejections_, 0);
    round_length_ += round_length_ / 2;
    round_end_ += round_length_;
  }

 private:
  /// Which end of the ladder a replica last saw, once it has been the coldest.
  enum class Heading : uint8_t { kUnknown, kHotter, kColder };

  struct Replica {
    State state;
    double log_likelihood = 0;
    Heading heading = Heading::kUnknown;
  };

  /// True if a round trip ended.
  template <class Move>
  bool advance(State& state, ScalarRandom& random, const Move& move) {
    if (steps_ == 0) std::ranges::fill(replicas_, Replica{.state = state});
    replicas_[0].state = state;
    // From the hottest, so that the evaluator is left at the posterior itself.
    for (size_t k = replicas_.size(); k-- > 0;) {
      Replica& replica = replicas_[k];
      evaluator_.set_inverse_temperature(ladder_[k]);
      if (k > 0) replica.state.evaluate(evaluator_);
      move(k, replica.state);
      evaluator_.evaluate(replica.state.position);
      replica.log_likelihood = evaluator_.log_likelihood();
    }
    for (size_t k = 0; k < swap_rates_.size(); ++k) {
      const double gain =
          (ladder_[k] - ladder_[k + 1]) * (replicas_[k + 1].log_likelihood - replicas_[k].log_likelihood);
      swap_rates_[k] = std::isnan(gain) ? 0 : std::exp(std::min(gain, 0.0));
    }
    for (size_t k = steps_++ % 2; k < swap_rates_.size(); k += 2) {
      if (random.uniform() < swap_rates_[k]) std::swap(replicas_[k], replicas_[k + 1]);
    }
    state.position = replicas_[0].state.position;
    state.evaluate(evaluator_);

    if (replicas_.back().heading == Heading::kHotter) replicas_.back().heading = Heading::kColder;
    return std::exchange(replicas_[0].heading, Heading::kHotter) == Heading::kColder;
  }

  Evaluator& evaluator_;
  std::vector<double> ladder_;
  std::vector<std::unique_ptr<Kernel>> kernels_;  // which stay on their rungs
  std::vector<Replica> replicas_;
  std::vector<double> swap_rates_;  // the probability of each swap after the last moves, whether offered or not
  std::vector<double> rejections_;  // their complements' mean over the present round
  int64_t steps_ = 0;
  int64_t round_length_ = 10;
  int64_t round_end_ = 10;
  int64_t last_round_;
};

std::vector<double> first_ladder(const Posterior& posterior, const ReplicaExchangeOptions& options) {
  const std::vector<double>& given = options.inverse_temperatures();
  const bool is_proper = posterior.has_proper_prior();
  const double least =
      given.empty() ? options.least_inverse_temperature().value_or(is_proper ? 0 : 1e-3) : given.back();
  if (given.empty()) {
    require(options.replicas() >= 2, "replica_exchange: replicas is {}, but must be at least 2", options.replicas());
    require(least >= 0 && least < 1, "replica_exchange: least_inverse_temperature is {}, but must be in [0, 1)", least);
  } else {
    const bool falls = std::ranges::adjacent_find(given, [](double a, double b) { return !(a > b); }) == given.end();
    require(given.size() >= 2 && given.front() == 1 && falls && least >= 0,
            "replica_exchange: inverse_temperatures is {}, but must be two or more that fall from 1 to no less than 0",
            given);
  }
  require(is_proper || least > 0,
          "replica_exchange: the least inverse temperature is 0, but must be positive without a proper prior");
  return given.empty() ? geometric_ladder(options.replicas(), least) : given;
}

void warn_of_poor_exchange(Draws& draws) {
  constexpr double kLeastSwapRate = 0.05;
  const Values& statistics = draws.statistics();
  const auto [rate, pair] = statistics["swap_rate"].mean(1).amin(0).min(0);
  if (rate.item<double>() < kLeastSwapRate) {
    draws.add_warning(fmt::format("Replicas {} and {} swapped at a rate of only {:.2g}. Use more replicas.",
                                  pair.item<int64_t>(), pair.item<int64_t>() + 1, rate.item<double>()));
  }
  if (statistics["round_trips"].sum(1).min().item<int64_t>() == 0) {
    draws.add_warning(
        "In some chain no replica went from the coldest to the hottest and back, so modes may be missed or wrongly "
        "weighted. Use more replicas or more draws.");
  }
}

}  // namespace
}  // namespace mcmc

Draws replica_exchange(const Posterior& posterior, const ReplicaExchangeOptions& options) {
  const mcmc::Sampler& inner = options.sampler();
  require(inner.make != nullptr, "replica_exchange: the sampler's `make` is empty, but must give a kernel");
  const std::vector<double> ladder = mcmc::first_ladder(posterior, options);
  const auto make = [&](const mcmc::Context& context) {
    return std::make_unique<mcmc::ExchangeKernel>(context, inner, ladder, options.inverse_temperatures().empty());
  };
  mcmc::ChainSettings settings = options;
  settings.warmup = settings.warmup.value_or(1000);
  Draws draws = run_chains(posterior, {make, {.gradient = inner.wanted.gradient, .tempering = true}}, settings);
  mcmc::warn_of_poor_exchange(draws);
  return draws;
}

}  // namespace credence
