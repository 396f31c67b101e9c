#include <credence/core/scalar_random.h>
#include <credence/replay/primitives.h>

#include <boost/random/exponential_distribution.hpp>
#include <boost/random/normal_distribution.hpp>
#include <boost/random/uniform_int_distribution.hpp>
#include <cmath>
#include <numeric>

// Boost's distributions, unlike the standard library's, give the same draws with every compiler.
namespace credence {

ScalarRandom ScalarRandom::from(const Generator& generator) { return ScalarRandom(replay::draw_seed(generator)); }

int64_t ScalarRandom::below(int64_t count) {
  return boost::random::uniform_int_distribution<int64_t>(0, count - 1)(engine_);
}

double ScalarRandom::normal() { return boost::random::normal_distribution<double>()(engine_); }

double ScalarRandom::exponential() { return boost::random::exponential_distribution<double>()(engine_); }

double ScalarRandom::log_gamma(double shape) {
  // Gamma(a) = Gamma(a + 1) U^(1 / a).
  const double boost = shape < 1 ? -exponential() / shape : 0;
  // Marsaglia and Tsang's rejection sampler: d (1 + x / sqrt(9 d))^3 for a normal x.
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  for (;;) {
    const double x = normal();
    const double root = 1 + x / std::sqrt(9 * d);
    if (root <= 0) continue;
    const double log_cube = 3 * std::log(root);
    if (!(-exponential() > x * x / 2 + d * (1 - root * root * root + log_cube))) return boost + std::log(d) + log_cube;
  }
}

int64_t ScalarRandom::categorical(std::span<const double> weights) {
  double rest = uniform() * std::reduce(weights.begin(), weights.end());
  int64_t chosen = 0;
  for (int64_t i = 0; i < std::ssize(weights) && rest > 0; ++i) {
    if (weights[i] > 0) chosen = i;  // so that rounding never picks a zero weight
    rest -= weights[i];
  }
  return chosen;
}

}  // namespace credence
