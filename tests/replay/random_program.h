#pragma once

#include <credence/core/tensor.h>

#include <random>

namespace credence::test {

struct ProgramOptions {
  at::ScalarType dtype = at::kDouble;
  /// Inputs hold NaN, infinities and zeros.
  bool special_values = false;
  /// The results include autograd's gradients.
  bool gradients = false;
  /// One dimension is long enough for tiles and threads.
  bool large = false;
  at::Device device = at::kCPU;
};

/// A seeded straight-line program of ATen operations. The same seed gives the same operations, whatever the inputs.
class RandomProgram {
 public:
  RandomProgram(uint64_t seed, const ProgramOptions& options);

  /// Gives the inputs new values, in place.
  void refill();
  std::vector<Tensor> operator()() const;
  /// Flat views of all the memory that the real inputs lie in.
  [[nodiscard]] std::vector<Tensor> storages() const;

 private:
  uint64_t seed_;
  ProgramOptions options_;
  at::Generator generator_;
  std::vector<Tensor> inputs_;
  Tensor indices_;
};

}  // namespace credence::test
