#include <ATen/ATen.h>
#include <credence/partitions/overfitted_mixture.h>

#include <algorithm>

#include "partitions/chains.h"
#include "partitions/component_model.h"
#include "partitions/loops/ladder.h"

namespace credence {
namespace partitions {
namespace {

/// What the chains record beside their partitions.
struct LadderTallies {
  Tensor swaps;        // [chain, rung], each with the next rung
  Tensor occupied;     // [chain, draw, rung]
  Tensor log_weights;  // [chain, draw, components]
};

/// A start for each rung. Gibbs sampling takes of the order of N sweeps to empty a spare component, and swaps hand it
/// to the target meanwhile. So split-merge moves first settle a partition under a fairly sparse prior, and then follow
/// the ladder down, since a component is more easily lost than found.
std::vector<Partition> settled_starts(const Conjugate& data, const OverfittedOptions& options,
                                      std::span<const double> concentrations, ScalarRandom& random) {
  const double sparse = std::max(0x1p-6, concentrations.back());
  Partition partition = allocate_in_turn(data, PartitionPrior::finite_dirichlet(options.components()), random);
  std::vector<Partition> starts;
  for (const double concentration : concentrations) {
    const auto prior = PartitionPrior::finite_dirichlet(options.components(), std::min(concentration, sparse));
    const int64_t rounds = options.split_merge() == 0 ? 0 : options.warmup() / (starts.empty() ? 10 : 100);
    for (int64_t round = 0; round < rounds; ++round) {
      for (int move = 0; move < 4; ++move) split_or_merge(data, prior, options.particles(), partition, random);
      gibbs_sweep(data, prior, partition, random);
    }
    starts.push_back(partition);
  }
  return starts;
}

class TemperedSampler final : public Sampler {
 public:
  TemperedSampler(const Conjugate& data, const OverfittedOptions& options, std::span<const double> concentrations,
                  std::span<const Partition> starts, const LadderTallies& tallies, int64_t chain, ScalarRandom& random)
      : options_(options),
        ladder_(data, options.components(), concentrations, starts),
        swaps_(tallies.swaps.accessor<double, 2>()[chain]),
        occupied_(tallies.occupied.accessor<int64_t, 3>()[chain]),
        log_weights_(tallies.log_weights.accessor<double, 3>()[chain]) {
    ladder_.draw_parameters(random);
  }

  int64_t iterate(bool is_warmup, ScalarRandom& random) override {
    ladder_.draw_labels(random);
    int64_t changes = 0;
    for (int64_t i = 0; i < options_.split_merge(); ++i) {
      const int64_t rung = random.uniform() < 0.5 ? target() : random.below(ladder_.rungs());
      if (ladder_.split_or_merge(rung, options_.particles(), random) && rung == target()) ++changes;
    }
    // Even pairs and then odd ones, so that a state keeps its direction along the ladder until a swap fails.
    for (const int64_t parity : {0, 1}) {
      for (int64_t rung = parity; rung < target(); rung += 2) {
        if (ladder_.swap(rung, random) && !is_warmup) ++swaps_[rung];
      }
    }
    ladder_.draw_parameters(random);
    return changes;
  }

  Partition observe(int64_t draw) override {
    for (int64_t rung = 0; rung < ladder_.rungs(); ++rung)
      occupied_[draw][rung] = options_.components() - std::ranges::count(ladder_.at(rung).sizes(), 0);
    std::ranges::copy(ladder_.at(target()).log_weights(), log_weights_[draw].data());
    return ladder_.at(target()).partition();
  }

 private:
  [[nodiscard]] int64_t target() const { return ladder_.rungs() - 1; }

  const OverfittedOptions& options_;
  Ladder ladder_;
  at::TensorAccessor<double, 1> swaps_;
  at::TensorAccessor<int64_t, 2> occupied_;
  at::TensorAccessor<double, 2> log_weights_;
};

std::vector<double> concentrations_of(const OverfittedOptions& options) {
  const double target = options.concentration();
  require(target >= 1e-100 && target <= 1e6, "overfitted_mixture: concentration is {}, but must be in [1e-100, 1e6]",
          target);
  std::vector<double> all = options.ladder().value_or(std::vector<double>());
  for (int halvings = 1; !options.ladder() && std::ldexp(1, -halvings) > target; halvings += halvings < 4 ? 1 : 2)
    all.push_back(std::ldexp(1, -halvings));
  all.push_back(target);
  const auto out_of_order = [](double above, double below) { return !(above > below && above <= 1e6); };
  require(std::ranges::adjacent_find(all, out_of_order) == all.end(),
          "overfitted_mixture: ladder is {}, but must fall strictly from at most 1e6 to above the concentration of {}",
          std::span(all).first(all.size() - 1), target);
  return all;
}

void add_ladder_warnings(const OverfittedOptions& options, OverfittedMixture& result) {
  if (const auto full = result.occupied_probs[-1][-1].item<double>(); full > 0.05) {
    result.add_warning(
        fmt::format("All {} components are occupied in {:.0f}% of the draws, so the data may need more: raise "
                    "components.",
                    options.components(), 100 * full));
  }
  if (options.split_merge() == 0 &&
      options.concentration() * static_cast<double>(options.draws() * options.thin()) < 1) {
    result.add_warning(
        fmt::format("At a concentration of {:g}, a run this long hardly ever fills an empty component, so the count "
                    "may be too low: turn split_merge on.",
                    options.concentration()));
  }
  if (result.swap_rates.numel() == 0) return;
  const auto worst = result.swap_rates.argmin().item<int64_t>();
  if (const auto rate = result.swap_rates[worst].item<double>(); rate < 0.01) {
    result.add_warning(fmt::format(
        "Only {:.2g}% of the swaps between concentrations {:g} and {:g} were accepted: add rungs between "
        "them to the ladder.",
        100 * rate, result.concentrations[worst].item<double>(), result.concentrations[worst + 1].item<double>()));
  }
}

}  // namespace
}  // namespace partitions

OverfittedMixture overfitted_mixture(const Tensor& points, const OverfittedOptions& options) {
  const partitions::SamplerSettings& settings = options.settings();
  partitions::check_settings("overfitted_mixture", settings);
  const int64_t components = options.components();
  require(components >= 2, "overfitted_mixture: components is {}, but must be at least 2", components);
  const std::vector<double> concentrations = partitions::concentrations_of(options);
  const auto model = partitions::ComponentModel::of("overfitted_mixture", points, options.component());

  const int64_t rungs = std::ssize(concentrations);
  const partitions::LadderTallies tallies{
      .swaps = at::zeros({settings.chains, rungs}, at::kDouble),
      .occupied = at::empty({settings.chains, settings.draws, rungs}, at::kLong),
      .log_weights = at::empty({settings.chains, settings.draws, components}, at::kDouble)};
  const PartitionPrior prior = PartitionPrior::finite_dirichlet(components, options.concentration());
  const partitions::Conjugate& data = model->data();
  const std::vector<partitions::Partition> given =
      partitions::given_starts("overfitted_mixture", options.initial(), settings.chains, data.rows(), prior);
  Clustering clustering = partitions::run_chains(model, prior, settings, [&](int64_t chain, ScalarRandom& random) {
    const std::vector<partitions::Partition> starts =
        given.empty() ? partitions::settled_starts(data, options, concentrations, random)
                      : std::vector(rungs, given[chain]);
    return std::make_unique<partitions::TemperedSampler>(data, options, concentrations, starts, tallies, chain, random);
  });
  const Tensor cells = tallies.occupied + at::arange(rungs, at::kLong) * (components + 1);
  const Tensor counts = cells.flatten().bincount({}, rungs * (components + 1)).view({rungs, -1}).to(at::kDouble);
  OverfittedMixture result{std::move(clustering),
                           at::tensor(concentrations, at::kDouble),
                           tallies.swaps.mean(0).slice(0, 0, -1) / (settings.draws * settings.thin),
                           tallies.occupied,
                           counts / (settings.chains * settings.draws),
                           std::get<0>(tallies.log_weights.sort(-1, /*descending=*/true))};
  partitions::add_ladder_warnings(options, result);
  return result;
}

}  // namespace credence
