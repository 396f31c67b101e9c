#pragma once

#include <credence/kernels/kernel.h>

// The formulas of a sparse variational GP, with M inducing points, N rows and P functions.
namespace credence::layers {

/// P zero-mean GPs that share a kernel and inducing points, at the present values of the parameters.
class SparsePosterior {
 public:
  /// L [M, M], with L L' = K(Z, Z) + jitter I.
  [[nodiscard]] Tensor prior_factor() const;
  [[nodiscard]] Tensor kl() const;

  /// How many standard normal numbers make one whole function of each of the P.
  [[nodiscard]] int64_t path_noise_size(int64_t features) const;
  /// Values [copies, N, P] at x [copies, N, inputs] of the functions that noise [copies, path_noise_size] stands for.
  [[nodiscard]] Tensor paths(const Tensor& x, const Tensor& noise, int64_t features) const;

  [[nodiscard]] bool is_diagonal() const { return q_sqrt.dim() == 2; }

  std::shared_ptr<kernels::Kernel> kernel;
  Tensor z;  ///< [M, inputs]
  Tensor jitter;
  Tensor q_mu;    ///< [M, P]
  Tensor q_sqrt;  ///< lower triangles [P, M, M], or diagonals [P, M]
  bool is_whitened = true;
};

/// Which of N rows, read as [copies, members, sets], are drawn together: the members of each set. One size may be -1.
struct RowSets {
  /// From [N, ...] to [copies sets, members, ...].
  [[nodiscard]] Tensor gather(const Tensor& rows) const;
  [[nodiscard]] Tensor scatter(const Tensor& gathered) const;

  int64_t copies = 1;
  int64_t members = -1;
  int64_t sets = 1;
};

/// A SparsePosterior at the rows of x [N, inputs].
class SparseConditional {
 public:
  SparseConditional(SparsePosterior posterior, Tensor x);

  [[nodiscard]] Tensor mean() const;      ///< [P, N]
  [[nodiscard]] Tensor variance() const;  ///< [P, N]
  [[nodiscard]] Tensor prior_variance() const;
  /// [copies sets, P, members, members]
  [[nodiscard]] Tensor covariance(const RowSets& sets) const;
  /// A draw less the mean, [P, N], that is joint within each set.
  [[nodiscard]] Tensor deviation(const RowSets& sets, const Generator& generator) const;

 private:
  SparsePosterior posterior_;
  Tensor x_;
  Tensor white_;    // inv(L) K(Z, x), [M, N]
  Tensor weights_;  // from q's variable to the function, [M, N]
  Tensor spread_;   // S' weights, [P, M, N]; undefined for a diagonal q
};

}  // namespace credence::layers
