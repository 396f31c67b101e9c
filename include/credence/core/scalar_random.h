#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <span>

// Declared only, so that a file of plain loops needs no LibTorch header.
namespace at {
struct Generator;
}

namespace credence {

/// Draws one number at a time, for samplers that are plain loops. Not for use in a replayed step.
class ScalarRandom {
 public:
  explicit ScalarRandom(uint64_t seed) : engine_(seed) {}
  /// Takes its seed from `generator`, or from the global one.
  static ScalarRandom from(const std::optional<at::Generator>& generator);

  /// 64 random bits, as for seeding another.
  uint64_t bits() { return engine_(); }
  /// In (0, 1).
  double uniform() { return (static_cast<double>(engine_() >> 12) + 0.5) * 0x1p-52; }
  /// In [0, count).
  int64_t below(int64_t count);
  double normal();
  double exponential();
  /// The logarithm of a Gamma(shape, 1) draw, which stays finite for tiny shapes.
  double log_gamma(double shape);
  /// An index with probability proportional to its weight.
  int64_t categorical(std::span<const double> weights);

 private:
  std::mt19937_64 engine_;
};

}  // namespace credence
