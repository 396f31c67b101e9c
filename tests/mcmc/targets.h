#pragma once

#include <credence/credence.h>

#include "support/expect.h"

namespace credence::test {

inline Tensor doubles(const std::vector<double>& values) { return torch::tensor(values, torch::kDouble); }

/// A density over one vector "x", with random starts.
inline Posterior density_of(int64_t dimension, const std::function<Tensor(const Tensor&)>& log_density) {
  return Joint([=](Trace& t) { t.factor("density", log_density(t.flat("x", {dimension}))); }).pin({});
}

/// The normal of mean + root e, for a standard normal e.
struct Gaussian {
  Tensor mean, root;

  [[nodiscard]] Posterior posterior() const {
    return density_of(mean.size(0), [mean = mean, inverse = root.inverse()](const Tensor& x) {
      return -0.5 * inverse.mv(x - mean).square().sum();
    });
  }
  [[nodiscard]] Tensor whitened(const Draws& draws) const { return (draws["x"] - mean).matmul(root.inverse().t()); }
};

/// With scales from 0.01 to 100, and a correlation of 0.995.
inline Gaussian awkward_gaussian() {
  return {doubles({5, -300, 1}), doubles({0.01, 0, 0, 100, 10, 0, 0, -0.5, 1}).view({3, 3})};
}

/// The means and standard deviations of `draws` [chain, draw, ...] are within so many Monte Carlo errors of these.
inline testing::AssertionResult has_moments(const Tensor& draws, const Operand& mean, const Operand& sd,
                                            double errors = 4) {
  const Values expected = {{"mean", mean}, {"sd", sd}};
  const Tensor flat = draws.flatten(0, 1);
  const auto mean_error = ((flat.mean(0) - expected["mean"]) / mcse_mean(draws)).abs().max().item<double>();
  const auto sd_error = ((flat.std(0) - expected["sd"]) / mcse_sd(draws)).abs().max().item<double>();
  const auto ess = ess_bulk(draws).min().item<double>();
  if (mean_error <= errors && sd_error <= errors && ess > 200) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "a mean is off by " << mean_error << " errors and a standard deviation by "
                                     << sd_error << ", at an ESS of " << ess;
}

inline double mean_of(const Draws& draws, std::string_view statistic) {
  return draws.statistics()[statistic].mean(torch::kDouble).item<double>();
}

template <class Options = NutsOptions>
Options seeded(uint64_t seed = 0) {
  return Options().generator(make_generator(seed)).progress(false);
}

}  // namespace credence::test
