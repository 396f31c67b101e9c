#include <ATen/TracerMode.h>
#include <credence/distributions/count_noise.h>
#include <credence/distributions/parametric.h>
#include <credence/math/scalar_functions.h>

#include <bit>
#include <cmath>
#include <ranges>

namespace credence::dist {
namespace {

/// Below this mean a search from zero is quicker than rejection, whose constants also assume it.
constexpr double kLeastRejectionMean = 10;

/// log P(k) for a Poisson with that mean, where gap = k - mean. By Stirling's series, so no large terms cancel.
double log_poisson_mass(double k, double mean, double gap) {
  static const auto kLogFactorials = [] {
    std::array<double, 32> logs{};
    for (size_t i = 2; i < logs.size(); ++i) logs[i] = logs[i - 1] + std::log(static_cast<double>(i));
    return logs;
  }();
  if (k < static_cast<double>(kLogFactorials.size())) {
    return (k * std::log(mean)) - mean - kLogFactorials[static_cast<size_t>(k)];
  }
  const double r = 1 / (k * k);
  const double series = ((1.0 / 12) - (r * ((1.0 / 360) - (r * ((1.0 / 1260) - (r / 1680)))))) / k;
  return gap - (k * std::log1p(gap / mean)) - (0.5 * (math::kLogTwoPi + std::log(k))) - series;
}

/// Inversion from P(0) and ratio(k) = P(k + 1) / P(k). It starts again if rounding leaves some of the level over.
template <class Ratio>
double search_from_zero(math::ScalarRandom& random, double at_zero, const Ratio& ratio) {
  for (;;) {
    double level = random.uniform();
    double k = 0;
    double mass = at_zero;
    while (mass > 0) {
      level -= mass;
      if (level <= 0) return k;
      mass *= ratio(k++);
    }
  }
}

// Transformed rejection with a squeeze: Hörmann's PTRS (1993).
double draw_poisson(math::ScalarRandom& random, double rate) {
  if (!(rate >= 0)) return kNaN;
  if (rate > 1e32) return rate;  // the spread is below the spacing of doubles
  if (rate < kLeastRejectionMean) {
    return search_from_zero(random, std::exp(-rate), [rate](double k) { return rate / (k + 1); });
  }
  const double b = 0.931 + (2.53 * std::sqrt(rate));
  const double a = -0.059 + (0.02483 * b);
  const double whole = std::floor(rate);
  const double fraction = rate - whole;
  for (;;) {
    const double u = random.uniform() - 0.5;
    const double v = random.uniform();
    const double edge = 0.5 - std::abs(u);
    const double offset = std::floor((((2 * a / edge) + b) * u) + fraction + 0.43);
    const double k = whole + offset;
    if (edge >= 0.07 && v <= 0.9277 - (3.6224 / (b - 2))) return k;
    if (k < 0 || (edge < 0.013 && v > edge)) continue;
    const double height = v * (1.1239 + (1.1328 / (b - 3.4))) / ((a / (edge * edge)) + b);
    if (std::log(height) <= log_poisson_mass(k, rate, offset - fraction)) return k;
  }
}

// The same method for p <= 1/2: Hörmann's BTRS (1993).
double draw_rare_binomial(math::ScalarRandom& random, double n, double p) {
  const double mean = n * p;
  const double q = 1 - p;
  if (mean > 1e32) return mean;
  if (mean < kLeastRejectionMean) {
    return search_from_zero(random, std::exp(n * std::log1p(-p)),
                            [n, odds = p / q](double k) { return odds * (n - k) / (k + 1); });
  }
  const double spread = std::sqrt(mean * q);
  const double b = 1.15 + (2.53 * spread);
  const double a = -0.0873 + (0.0248 * b) + (0.01 * p);
  const double whole = std::floor(mean);
  const double fraction = mean - whole;
  // Up to a constant, the mass is that of two Poisson counts: the successes and the failures.
  const auto log_mass = [&](double offset) {
    return log_poisson_mass(whole + offset, mean, offset - fraction) +
           log_poisson_mass(n - (whole + offset), n - mean, fraction - offset);
  };
  for (;;) {
    const double u = random.uniform() - 0.5;
    const double v = random.uniform();
    const double edge = 0.5 - std::abs(u);
    const double offset = std::floor((((2 * a / edge) + b) * u) + fraction + 0.5);
    const double k = whole + offset;
    if (k < 0 || k > n) continue;
    if (edge >= 0.07 && v <= 0.92 - (4.2 / b)) return k;
    const double height = v * (2.83 + (5.1 / b)) * spread / ((a / (edge * edge)) + b);
    if (std::log(height) <= log_mass(offset) - log_mass(std::floor(fraction + p))) return k;
  }
}

/// The odds are success : failure.
double draw_binomial(math::ScalarRandom& random, double n, double success, double failure) {
  if (n == 0) return 0;
  const double rarer = std::min(success, failure) / (success + failure);
  if (!(n > 0 && n < kInfinity && rarer >= 0 && rarer <= 0.5)) return kNaN;
  const double k = draw_rare_binomial(random, n, rarer);
  return success <= failure ? k : n - k;
}

double draw_binomial(math::ScalarRandom& random, double n, double logit) {
  const double odds = std::exp(-std::abs(logit));
  return logit < 0 ? draw_binomial(random, n, odds, 1) : draw_binomial(random, n, 1, odds);
}

// Rejection from the floor of a Pareto draw (Devroye, 1986).
double draw_zipf(math::ScalarRandom& random, const math::Scalars& arguments) {
  const double shape = arguments[0] - 1;
  if (!(shape > 0)) return kNaN;
  const double bound = -std::expm1(-shape * std::numbers::ln2);
  for (;;) {
    const double k = std::min(std::floor(std::pow(random.uniform(), -1 / shape)), 1e300);
    if (k == 1 || random.uniform() * k * -std::expm1(-shape * std::log1p(1 / k)) <= bound) return k;
  }
}

}  // namespace

Tensor poisson_noise(const Tensor& rate, const Tensor& like, const Generator& generator) {
  // An exported file has only ATen's sampler.
  if (at::tracer::impl::is_dispatch_enabled()) return at::poisson(rate.expand_as(like));
  const auto draw = [](math::ScalarRandom& random, const math::Scalars& s) { return draw_poisson(random, s[0]); };
  return math::sample_scalars(draw, like, {rate}, generator);
}

Tensor binomial_noise(const Tensor& total, const Tensor& logits, const Tensor& like, const Generator& generator) {
  if (at::tracer::impl::is_dispatch_enabled())
    return at::binomial(total.type_as(like).expand_as(like), logits.sigmoid().expand_as(like));
  const auto draw = [](math::ScalarRandom& random, const math::Scalars& s) {
    return draw_binomial(random, s[0], s[1]);
  };
  return math::sample_scalars(draw, like, {total, logits}, generator);
}

Tensor beta_binomial_noise(const Tensor& total, const Tensor& concentration1, const Tensor& concentration0,
                           const Tensor& like, const Generator& generator) {
  const auto draw = [](math::ScalarRandom& random, const math::Scalars& s) {
    const double log_success = random.log_gamma(s[1]);
    const double log_failure = random.log_gamma(s[2]);
    return draw_binomial(random, s[0], log_success - log_failure);
  };
  return math::sample_scalars(draw, like, {total, concentration1, concentration0}, generator);
}

Tensor negative_binomial_noise(const Tensor& total, const Tensor& logits, const Tensor& like,
                               const Generator& generator) {
  const auto draw = [](math::ScalarRandom& random, const math::Scalars& s) {
    return draw_poisson(random, random.gamma(s[0]) * s[1]);
  };
  return math::sample_scalars(draw, like, {total, logits.detach().exp()}, generator);
}

Tensor geometric_noise(const Tensor& logits, const Tensor& like, const Generator& generator) {
  return (uniform_noise(like, generator).log() / -math::softplus(logits.detach())).floor_();
}

Tensor zipf_noise(const Tensor& power, const Tensor& like, const Generator& generator) {
  return math::sample_scalars(draw_zipf, like, {power}, generator);
}

// The total is split between two halves of the categories, then between their halves, and so on.
Tensor multinomial_noise(const Tensor& total, const Tensor& logits, const Tensor& like, const Generator& generator) {
  const int64_t categories = logits.sizes().back();
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(categories)));
  Tensor mass = at::constant_pad_nd(logits.detach().to(at::kDouble).softmax(-1), {0, padded - categories});
  std::vector<Tensor> levels;
  for (int64_t pairs = padded / 2; pairs > 0; pairs /= 2) {
    const Tensor& level = levels.emplace_back(mass.unflatten(-1, {pairs, 2}));
    mass = level.select(-1, 0) + level.select(-1, 1);
  }
  const auto split = [](math::ScalarRandom& random, const math::Scalars& s) {
    return draw_binomial(random, s[0], s[1], s[2]);
  };
  Tensor counts = total.detach().to(at::kDouble).expand_as(like).unsqueeze(-1);
  for (const Tensor& level : std::views::reverse(levels)) {
    const Tensor left =
        math::sample_scalars(split, counts, {counts, level.select(-1, 0), level.select(-1, 1)}, generator);
    counts = at::stack({left, counts - left}, -1).flatten(-2);
  }
  return counts.narrow(-1, 0, categories).to(like.scalar_type(), false, /*copy=*/true, at::MemoryFormat::Contiguous);
}

}  // namespace credence::dist
