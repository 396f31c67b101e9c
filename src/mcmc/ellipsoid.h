#pragma once

#include <credence/core/tensor.h>
#include <hwy/aligned_allocator.h>

#include "simd/hamiltonian.h"

namespace credence::mcmc {

/// Aligned, and padded as the vector kernels need.
using Padded = hwy::AlignedVector<double>;

inline int64_t padded_size(int64_t size, int64_t padding = simd::kPhasePadding) {
  return (size + padding - 1) / padding * padding;
}

/// An estimate A A' of the posterior's covariance, with A = diag(scales) (I + U' diag(stretches - 1) U).
/// With no directions it is diagonal, and with D of them dense.
struct Ellipsoid {
  std::vector<double> scales;
  Tensor directions{};  // U: [rank, D] with orthonormal rows, or undefined
  Tensor stretches{};   // [rank]

  [[nodiscard]] int64_t rank() const { return directions.defined() ? directions.size(0) : 0; }
};

/// An Ellipsoid as the vector kernels read it.
class PackedEllipsoid {
 public:
  explicit PackedEllipsoid(int64_t dimension) { set({.scales = std::vector<double>(dimension, 1)}); }
  PackedEllipsoid(const PackedEllipsoid&) = delete;
  PackedEllipsoid& operator=(const PackedEllipsoid&) = delete;

  void set(Ellipsoid ellipsoid);
  [[nodiscard]] const Ellipsoid& get() const { return ellipsoid_; }
  [[nodiscard]] const simd::Scaling& scaling() const { return scaling_; }

 private:
  Ellipsoid ellipsoid_;
  Padded numbers_;
  simd::Scaling scaling_;
};

}  // namespace credence::mcmc
