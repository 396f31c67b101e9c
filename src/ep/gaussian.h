#pragma once

#include <credence/distributions/distribution.h>

// Normal distributions in the two forms between which expectation propagation moves. All are float64, on the CPU.
namespace credence::propagation {

/// exp(shift' w - w' precision w / 2), which need not be a density. The shift is contiguous.
struct Natural {
  Tensor precision;
  Tensor shift;

  /// This, times `other` to the power `power`.
  [[nodiscard]] Natural times(const Natural& other, double power = 1) const {
    return {precision.add(other.precision, power), shift.add(other.shift, power)};
  }
};

/// Both tensors are contiguous.
struct Moments {
  Tensor mean;
  Tensor scale_tril;

  [[nodiscard]] Tensor covariance() const { return scale_tril.mm(scale_tril.t()); }
  [[nodiscard]] double log_density(const Tensor& point) const;
  [[nodiscard]] Natural natural() const;
  [[nodiscard]] Distribution distribution(const at::TensorOptions& options) const;
};

/// Each gives nothing unless the matrix is positive definite.
std::optional<Moments> moments_of(const Natural& natural);
std::optional<Moments> moments_of(const Tensor& mean, const Tensor& covariance);

/// Refuses a prior that is not normal. A single Normal stands for `size` independent ones.
Moments normal_prior(std::string_view owner, const Distribution& prior, int64_t size);

/// [2 D]: how far each mean and each standard deviation moved, in standard deviations.
std::vector<double> movement(const Moments& before, const Moments& after);
/// The greatest size among those.
double greatest_move(const std::vector<double>& moves);

void check_sweeps(std::string_view owner, double damping, int64_t max_sweeps);

}  // namespace credence::propagation
