#pragma once

#include <credence/core/tensor.h>

#include <array>
#include <functional>

// Loops over plain C++ functions of doubles, for what ATen cannot express: iterations and rejection samplers. They
// broadcast, use threads, and can be replayed. They run on the CPU, and cannot be exported to TorchScript.
namespace credence::math {

/// One element of each argument, of which there are at most six.
using Scalars = std::array<double, 6>;

/// The partial derivative with respect to argument `index`, from the arguments and the result.
using Partial = std::function<Tensor(size_t index, const std::vector<Tensor>& arguments, const Tensor& result)>;

/// `function` of each element. It must not throw. Without `partial`, the result carries no gradient.
Tensor map_scalars(double (*function)(const Scalars&), const std::vector<Tensor>& arguments,
                   const Partial& partial = {});

/// A quick generator for one block of elements.
class ScalarRandom {
 public:
  explicit ScalarRandom(uint64_t seed) : state_(seed) {}

  /// SplitMix64.
  uint64_t bits() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27U)) * 0x94D049BB133111EB;
    return z ^ (z >> 31U);
  }
  /// In (0, 1).
  double uniform() { return (static_cast<double>(bits() >> 12U) + 0.5) * 0x1p-52; }
  double normal();
  /// The logarithm of a Gamma(concentration, 1) draw; finite however small the concentration is.
  double log_gamma(double concentration);
  double gamma(double concentration);

 private:
  uint64_t state_;
  std::array<double, 64> normals_;  // made by the vector kernel
  size_t normals_left_ = 0;
};

/// One draw for each element of `like`, in its dtype, to which the arguments broadcast. It carries no gradient. The
/// function must end for any arguments, NaN included. The draws do not depend on the number of threads.
Tensor sample_scalars(double (*function)(ScalarRandom&, const Scalars&), const Tensor& like,
                      const std::vector<Tensor>& arguments, const Generator& generator);

/// `value`, whose partial derivative with respect to each argument is then given by `partial`.
Tensor with_gradient(const Tensor& value, const std::vector<Tensor>& arguments, const Partial& partial);

}  // namespace credence::math
