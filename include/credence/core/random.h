#pragma once

#include <credence/core/tensor.h>

namespace credence {

/// Seeds LibTorch's global generators, and with them initial values, shuffling and every draw that has no generator.
void seed(uint64_t value);

/// A generator of its own for that device.
at::Generator make_generator(uint64_t seed, at::Device device = at::kCPU);

// Every draw in the library starts from one of these. They take the shape, dtype and device of `like`.
Tensor normal_noise(const Tensor& like, const Generator& generator = {});
/// In (0, 1), and finest near zero.
Tensor uniform_noise(const Tensor& like, const Generator& generator = {});

/// While one lives, it answers this thread's calls for noise. Prediction uses it to give all rows the same draws.
class NoiseSource {
 public:
  enum class Kind : uint8_t { kNormal, kUniform, kOther };

  NoiseSource();
  NoiseSource(const NoiseSource&) = delete;
  NoiseSource& operator=(const NoiseSource&) = delete;
  virtual ~NoiseSource();

  /// For kOther the result is not used.
  virtual Tensor draw(Kind kind, const Tensor& like) = 0;
  /// Tells the present source, if any, of a draw that it cannot supply.
  static void note_other_draw();

 private:
  NoiseSource* previous_;
};

}  // namespace credence
