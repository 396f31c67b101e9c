#include <ATen/ATen.h>
#include <credence/evidence/warp_u.h>

#include <algorithm>
#include <numeric>

#include "mixtures/sweep.h"

namespace credence::mcmc {
namespace {

/// Two Gibbs steps. The first draws a component k for x from the mixture m, which gives z = root[k] \ (x - loc[k]).
/// The second holds z and draws k again, in proportion to w[k] q(x[k]) / m(x[k]) at its images x[k].
class WarpUKernel final : public Kernel {
 public:
  WarpUKernel(const em::Normals& normals, Evaluator& evaluator)
      : normals_{normals.log_weights.contiguous(), normals.loc, normals.root.contiguous()},
        sweep_(normals),
        mixture_(sweep_.scores()),
        evaluator_(evaluator),
        candidates_(mixture_.components),
        images_(mixture_.components * mixture_.columns),
        gap_(mixture_.columns),
        z_(mixture_.columns),
        weights_(mixture_.components) {}

  Info step(State& state, ScalarRandom& random) override {
    const int64_t size = mixture_.columns;
    score(state.position, {nullptr, nullptr, nullptr, nullptr, nullptr, weights_.data()});
    const int64_t from = random.categorical(weights_);
    for (int64_t i = 0; i < size; ++i) gap_[i] = state.position[i] - mixture_.loc[from * size + i];
    for (int64_t i = 0; i < size; ++i) z_[i] = product(mixture_.whitening, from, i, gap_);

    const auto* roots = normals_.root.const_data_ptr<double>();
    for (int64_t k = 0; k < mixture_.components; ++k) {
      State& candidate = candidates_[k] = state;
      if (k != from) {
        for (int64_t i = 0; i < size; ++i)
          candidate.position[i] = mixture_.loc[k * size + i] + product(roots, k, i, z_);
        candidate.evaluate(evaluator_);
      }
      std::ranges::copy(candidate.position, images_.begin() + k * size);
    }

    score(images_, {nullptr, nullptr, nullptr, nullptr, weights_.data(), nullptr});
    const auto* log_weights = normals_.log_weights.const_data_ptr<double>();
    for (int64_t k = 0; k < mixture_.components; ++k)
      weights_[k] = log_weights[k] + candidates_[k].log_density - weights_[k];
    const double top = std::ranges::max(weights_);
    for (double& weight : weights_) weight = std::exp(weight - top);
    const int64_t to = random.categorical(weights_);
    std::swap(state, candidates_[to]);
    return {{"component", static_cast<double>(to), Statistic::Kind::kWhole},
            {"jumped", to != from ? 1.0 : 0.0, Statistic::Kind::kFlag}};
  }

 private:
  void score(const std::vector<double>& points, const simd::MixtureResults& results) const {
    const simd::MixtureRows rows{simd::Type::kDouble, points.data(), {.row = mixture_.columns, .col = 1}, nullptr};
    simd::sweep_mixture(mixture_, rows, 0, std::ssize(points) / mixture_.columns, results);
  }

  /// Element i of the k-th lower triangular or diagonal matrix times a vector.
  [[nodiscard]] double product(const double* matrices, int64_t k, int64_t i, const std::vector<double>& vector) const {
    const int64_t row = k * mixture_.columns + i;
    if (!mixture_.is_full) return matrices[row] * vector[i];
    return std::inner_product(vector.begin(), vector.begin() + i + 1, matrices + row * mixture_.columns, 0.0);
  }

  em::Normals normals_;
  em::Sweep sweep_;
  simd::MixtureScores mixture_;
  Evaluator& evaluator_;
  std::vector<State> candidates_;
  std::vector<double> images_;
  std::vector<double> gap_;
  std::vector<double> z_;
  std::vector<double> weights_;
};

}  // namespace

Sampler warp_u_sampler(const Distribution& mixture) {
  const auto make = [mixture](const Context& context) {
    return std::make_unique<WarpUKernel>(
        em::Normals::matching("warp_u_sampler", "mixture", mixture, context.evaluator.dimension()), context.evaluator);
  };
  return {.make = make, .wanted = {.gradient = false}};
}

}  // namespace credence::mcmc
