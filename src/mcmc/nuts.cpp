#include <credence/core/error.h>
#include <credence/mcmc/nuts.h>

#include <array>

#include "mcmc/hamiltonian_tuning.h"

namespace credence {
namespace mcmc {
namespace {

/// Doubles a trajectory, forwards or backwards at random, until it turns back on itself, and picks one of its points
/// with a weight of exp(-energy). Each new half is favoured over the old one, which keeps the posterior invariant.
class NutsKernel final : public HamiltonianKernel {
 public:
  NutsKernel(Evaluator& evaluator, int64_t max_depth)
      : HamiltonianKernel(evaluator),
        max_depth_(max_depth),
        size_(padded_size(dimension())),
        ends_{Particle(dimension()), Particle(dimension())},
        segments_(3 * size_ * (max_depth + 1)),
        candidate_{.position = std::vector<double>(dimension()), .gradient = std::vector<double>(dimension())} {}

  Info step(State& state, ScalarRandom& random) override {
    start_energy_ = launch(ends_[0], state, random);
    ends_[1] = ends_[0];
    begin_segment(0, ends_[0].phase().momentum);
    transition_ = {.energy = start_energy_};
    double weight = 1;
    int64_t depth = 0;
    bool has_ended = false;
    bool forwards = false;
    while (!has_ended && depth < max_depth_ && transition_.steps < most_steps) {
      const bool went_forwards = forwards;
      forwards = (random.bits() & 1) != 0;
      const auto place = depth == 1 ? matching_place(forwards == went_forwards, weight, random) : std::nullopt;
      const std::optional<double> new_weight =
          extend(ends_[forwards ? 1 : 0], forwards ? step_size : -step_size, int64_t{1} << depth, place, random);
      has_ended = !new_weight;
      if (has_ended) break;
      ++depth;
      if (random.uniform() * weight < *new_weight) {
        std::swap(state, candidate_);
        transition_.energy = candidate_energy_;
      }
      weight += *new_weight;
      simd::Segment whole = segment(0);
      if (!forwards) std::swap(whole.first, whole.last);
      has_ended = simd::join_turns(size_, whole, segment(1));
    }
    transition_.acceptance /= static_cast<double>(transition_.steps);

    Info info = describe();
    info.push_back({"tree_depth", static_cast<double>(depth), Statistic::Kind::kWhole});
    info.push_back({"reached_max_treedepth", static_cast<double>(!has_ended), Statistic::Kind::kFlag});
    return info;
  }

 private:
  /// Segment 0 is the trajectory so far. The others are a stack of the finished subtrees of its new half.
  simd::Segment segment(int64_t index) {
    double* const first = segments_.data() + 3 * size_ * index;
    return {.first = first, .last = first + size_, .sum = first + 2 * size_};
  }

  void begin_segment(int64_t index, const double* momentum) {
    const simd::Segment point = segment(index);
    for (double* array : {point.first, point.last, point.sum}) std::copy_n(momentum, size_, array);
  }

  /// Four points about a unit apart cover half a turn, so a move of three only mirrors the state, and one of one goes
  /// nowhere. Moves of two are made likelier, by giving the new point the same place in its pair as the start has in
  /// the old pair. A place is a share of the pair's weight, counted from the front; matching them is symmetric, and so
  /// keeps the posterior invariant. It is not always done, since two steps may be half a turn in a narrow direction.
  std::optional<double> matching_place(bool start_is_behind, double pair_weight, ScalarRandom& random) const {
    constexpr double kShare = 2.0 / 3;
    if (!is_standardised || random.uniform() > kShare) return std::nullopt;
    return (random.uniform() + (start_is_behind ? pair_weight - 1 : 0)) / pair_weight;
  }

  /// Takes `count` steps, leaving them as segment 1 and one of their points as the candidate, which for a pair may be
  /// at a given `place`. Gives their total weight, or nothing if they diverge or any of their subtrees turns.
  std::optional<double> extend(Particle& end, double step, int64_t count, std::optional<double> place,
                               ScalarRandom& random) {
    constexpr double kMostLogWeight = 600;  // only a chain far from the typical set loses this much energy
    double* const momentum = end.phase().momentum;
    double total = 0;
    int64_t top = 0;
    for (int64_t leaf = 0; leaf < count; ++leaf) {
      const double energy = leapfrog(end, step);
      ++transition_.steps;
      transition_.diverged = !(energy - start_energy_ < kMostEnergyError);
      if (transition_.diverged) return std::nullopt;

      const double weight = std::exp(std::min(start_energy_ - energy, kMostLogWeight));
      transition_.acceptance += std::min(weight, 1.0);
      total += weight;
      if (leaf == 0 || (place ? *place : random.uniform()) * total < weight) {
        end.copy_to(candidate_);
        candidate_energy_ = energy;
      }

      // Each trailing one in the leaf's number completes a subtree.
      if (leaf % 2 == 0) {
        begin_segment(++top, momentum);
        continue;
      }
      if (simd::join_turns(size_, segment(top), {momentum, momentum, momentum})) return std::nullopt;
      for (int64_t rest = leaf / 2; rest % 2 == 1; rest /= 2, --top) {
        if (simd::join_turns(size_, segment(top - 1), segment(top))) return std::nullopt;
      }
    }
    return total;
  }

  int64_t max_depth_;
  int64_t size_;
  std::array<Particle, 2> ends_;
  Padded segments_;
  State candidate_;
  double candidate_energy_ = 0;
  double start_energy_ = 0;
};

}  // namespace

Sampler nuts_sampler(const NutsOptions& options) {
  const Tuning tuning{options.metric(), options.target_acceptance(), options.step_size()};
  tuning.check("nuts");
  const int64_t depth = options.max_tree_depth();
  require(depth >= 1 && depth <= 30, "nuts: max_tree_depth is {}, but must be from 1 to 30", depth);
  return {.make = [=](const Context& context) {
    return tuned(std::make_unique<NutsKernel>(context.evaluator, depth), tuning, context.warmup);
  }};
}

}  // namespace mcmc

Draws nuts(const Posterior& posterior, const NutsOptions& options) {
  return run_chains(posterior, mcmc::nuts_sampler(options), options);
}

}  // namespace credence
