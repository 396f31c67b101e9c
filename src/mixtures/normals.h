#pragma once

#include <credence/distributions/distribution.h>

#include <string_view>

// A mixture of K normals over d columns, as float64 tensors on the CPU. A vector is a column [K, d, 1] and a number is
// [K, 1, 1]. A matrix is [K, d, d], or its diagonal [K, d, 1], so that one formula serves both kinds of covariance.
namespace credence::em {

inline bool is_full(const Tensor& matrices) { return matrices.size(-1) > 1; }
/// v v', of the same kind as `like`.
Tensor self_outer(const Tensor& vectors, const Tensor& like);
Tensor diagonal_of(const Tensor& matrices);
/// The matrices with these diagonals, of the same kind as `like`.
Tensor with_diagonal(const Tensor& vectors, const Tensor& like);
/// The lower Cholesky factors. Throws NumericalError if there are none.
Tensor root_of(const Tensor& covariance);
/// log det of triangular matrices.
Tensor log_det(const Tensor& root);

struct Normals {
  Tensor log_weights;
  Tensor loc;
  Tensor root;  ///< of the covariance

  /// With the weights, means and covariances of a dist::MixtureSameFamily over `columns` numbers, which the caller's
  /// argument `name` must be. By default the covariances are diagonal for dist::Independent components.
  static Normals matching(std::string_view caller, std::string_view name, const Distribution& mixture, int64_t columns,
                          std::optional<bool> full = {});

  [[nodiscard]] int64_t components() const { return loc.size(0); }
  [[nodiscard]] int64_t columns() const { return loc.size(1); }
  [[nodiscard]] Distribution distribution() const;
};

}  // namespace credence::em
