#pragma once

#include <ATen/ATen.h>
#include <credence/core/random.h>
#include <credence/distributions/gamma.h>
#include <credence/distributions/gumbel.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/mixture_same_family.h>
#include <credence/distributions/normal.h>
#include <credence/joint/posterior.h>
#include <credence/math/functions.h>

// Two problems whose evidence is known, which the evidence example shares with the tests and the benchmark.
namespace credence::examples {

/// The strength y of timber against a measure x of its density, with the conjugate prior of the radiata pine benchmark.
struct TimberRegression {
  Tensor x;
  Tensor y;

  [[nodiscard]] Posterior posterior() const {
    const Joint model([centred = x - x.mean()](Trace& trace) {
      const Tensor precision = trace.sample("precision", dist::Gamma(3.0, 180000.0));
      const Tensor noise = precision.rsqrt();
      const Tensor intercept = trace.sample("intercept", dist::Normal(3000.0, noise / std::sqrt(0.06)));
      const Tensor slope = trace.sample("slope", dist::Normal(185.0, noise / std::sqrt(6.0)));
      trace.sample("y", dist::Normal(intercept + slope * centred, noise));
    });
    return model.pin({{"y", y}});
  }

  /// With the coefficients and the precision integrated out, y has a multivariate t distribution.
  [[nodiscard]] double exact_log_evidence() const {
    const Tensor centred = x - x.mean();
    const Tensor gap = y - 3000 - 185 * centred;
    const auto rows = static_cast<double>(y.size(0));
    const double for_intercept = 0.06 + rows;
    const double for_slope = 6 + centred.dot(centred).item<double>();
    const auto squares =
        (gap.dot(gap) - gap.sum().square() / for_intercept - gap.dot(centred).square() / for_slope).item<double>();
    return 0.5 * (std::log(0.06 * 6 / (for_intercept * for_slope)) - rows * math::kLogTwoPi) + 3 * std::log(180000.0) -
           std::lgamma(3.0) + std::lgamma(3 + rows / 2) - (3 + rows / 2) * std::log(180000 + squares / 2);
  }
};

/// Simulated columns y, x and z for 42 specimens. The strength y depends on z, of which x is a rougher measure.
inline Tensor simulated_timber() {
  const Tensor noise = at::randn({3, 42}, make_generator(1), at::kDouble);
  const Tensor z = 27 + 4.5 * noise[0];
  return at::stack({3000 + 185 * (z - 27) + 275 * noise[1], z + 1 + 1.2 * noise[2], z}, 1);
}

/// Five separated, skewed modes of unequal weights and widths, in ten dimensions.
inline Distribution skewed_modes() {
  const Tensor mode = at::arange(1, 6, at::kDouble).unsqueeze(1);
  const Tensor angle = 0.4 * std::numbers::pi * mode + 0.5 * std::numbers::pi * at::arange(10, at::kDouble);
  const Tensor scale = (0.5 * (3 * mode + 2 * at::arange(10, at::kDouble)).sin()).exp();
  return dist::MixtureSameFamily(dist::Categorical::from_probs(mode.flatten() + 1),
                                 dist::Independent(dist::Gumbel(12 * angle.cos() + 2 * mode, scale), 1));
}

}  // namespace credence::examples
