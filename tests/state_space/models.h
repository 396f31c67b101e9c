#pragma once

#include <credence/state_space/linear_gaussian_state_space.h>

#include <cmath>

#include "support/gradients.h"

namespace credence::test {

using Ssm = dist::LinearGaussianStateSpace;
using state_space::per_step;

inline Tensor matrix(int64_t rows, at::ArrayRef<double> values) {
  return at::tensor(values, at::kDouble).view({rows, -1});
}
inline Tensor vec(at::ArrayRef<double> values) { return at::tensor(values, at::kDouble); }
inline Tensor normals(at::IntArrayRef shape) { return at::randn(shape, at::kDouble); }
inline Tensor all_diffuse(int64_t states) { return at::ones({states}, at::kBool); }

/// Positive definite matrices; the shape ends in their size.
inline Tensor random_covariance(Shape shape) {
  shape.push_back(shape.back() + 2);
  const Tensor root = normals(shape);
  return root.matmul(root.mT()) / shape.back();
}

inline Ssm local_level(double level_variance, double observation_variance, const state_space::State& initial,
                       int64_t steps) {
  return {
      {matrix(1, {1}), matrix(1, {level_variance}), matrix(1, {1}), matrix(1, {observation_variance})}, initial, steps};
}

/// A local linear trend plus seasons. The variances [..., 4] are the level's, slope's, season's and observation's.
inline state_space::System structural(int64_t seasons, const Tensor& variances) {
  const int64_t m = seasons + 1;
  const Tensor transition = at::ones({m - 1}, variances.options()).diag_embed(-1);
  transition.slice(0, 0, 3).zero_();
  transition[0].slice(0, 0, 2).fill_(1);
  transition[1][1].fill_(1);
  transition[2].slice(0, 2).fill_(-1);
  const Tensor observation = at::zeros({1, m}, variances.options());
  observation[0].slice(0, 0, 3, 2).fill_(1);
  return {transition, at::constant_pad_nd(variances.slice(-1, 0, 3), {0, m - 3}).diag_embed(), observation,
          variances.slice(-1, 3).unsqueeze(-1)};
}

/// The same model from other parameters.
inline Ssm with_parameters(const Ssm& model, const Tensors& parameters) {
  state_space::System system = model.system();
  auto next = parameters.begin();
  for (auto* each : {&system.transition, &system.transition_covariance, &system.observation,
                     &system.observation_covariance, &system.transition_offset, &system.observation_offset}) {
    each->values = *next++;
  }
  return {system, {next[0], next[1], next[2]}, model.num_steps(), Validate::kNo};
}

/// All states and observations of a model without a batch, as one normal vector plus a regression on the diffuse part.
/// It is conditioned by generalised least squares, with no recursion.
class DenseJoint {
 public:
  explicit DenseJoint(const Ssm& model) : n_(model.num_steps()), m_(model.state_size()), p_(model.observation_size()) {
    const state_space::System system = model.system();
    const state_space::State initial = model.initial();
    const auto of = [](const state_space::Coefficient& c, int64_t t) { return c.varies ? c.values[t] : c.values; };
    const auto symmetric = [](const Tensor& a) { return 0.5 * (a + a.mT()); };
    // Each value is a linear map of the initial state, the steps' noises and the observations' noises.
    const Tensor sources = at::eye(((n_ + 1) * m_) + (n_ * p_), at::kDouble);
    Tensors maps{sources.narrow(0, 0, m_)};
    Tensors means{initial.mean};
    Tensors blocks{symmetric(initial.covariance)};
    for (int64_t t = 0; t < n_; ++t) {
      maps.push_back(of(system.transition, t).mm(maps[t]) + sources.narrow(0, (t + 1) * m_, m_));
      means.push_back(of(system.transition, t).mv(means[t]) + of(system.transition_offset, t));
      blocks.push_back(symmetric(of(system.transition_covariance, t)));
    }
    for (int64_t t = 0; t < n_; ++t) {
      maps.push_back(of(system.observation, t).mm(maps[t]) + sources.narrow(0, ((n_ + 1) * m_) + (t * p_), p_));
      means.push_back(of(system.observation, t).mv(means[t]) + of(system.observation_offset, t));
      blocks.push_back(symmetric(of(system.observation_covariance, t)));
    }
    const Tensor map = at::cat(maps);
    const Tensor used = initial.diffuse.abs().sum(0).nonzero().squeeze(1);
    mean_ = at::cat(means);
    design_ = map.narrow(1, 0, m_).mm(initial.diffuse.index_select(1, used));
    // The second term changes nothing under a flat prior, and keeps the covariance of exact observations regular.
    covariance_ = map.mm(at::block_diag(blocks)).mm(map.mT()) + design_.mm(design_.mT());
  }

  struct Given {
    Tensor log_prob;
    Tensor mean;
    Tensor covariance;
  };

  /// Given the first steps, which must determine the diffuse part.
  [[nodiscard]] Given given(const Tensor& y) const {
    const Tensor seen = y.flatten().isnan().logical_not().nonzero().squeeze(1);
    const Tensor rows = seen + ((n_ + 1) * m_);
    const Tensor root = at::linalg_cholesky(covariance_.index_select(0, rows).index_select(1, rows));
    const auto whitened = [&](const Tensor& a) { return at::linalg_solve_triangular(root, a, false); };
    const Tensor cross = whitened(covariance_.index_select(0, rows)).mT();
    const Tensor x = whitened(design_.index_select(0, rows));
    const Tensor errors =
        whitened((y.flatten().index_select(0, seen) - mean_.index_select(0, rows)).unsqueeze(1)).squeeze(1);
    const Tensor information = x.mT().mm(x);
    const Tensor u = information.inverse().mv(x.mT().mv(errors));
    const Tensor residuals = errors - x.mv(u);
    const Tensor left = design_ - cross.mm(x);
    const double constant = static_cast<double>(x.size(0) - x.size(1)) * math::kLogTwoPi;
    return {-0.5 * (constant + information.logdet() + residuals.dot(residuals)) - root.diagonal().log().sum(),
            mean_ + design_.mv(u) + cross.mv(residuals),
            covariance_ - cross.mm(cross.mT()) + left.mm(information.inverse()).mm(left.mT())};
  }

  /// The moments of `count` steps' states, or observations, as one vector.
  [[nodiscard]] state_space::Moments states(const Given& all, int64_t t, int64_t count = 1) const {
    return part(all, t * m_, count * m_);
  }
  [[nodiscard]] state_space::Moments observations(const Given& all, int64_t t, int64_t count = 1) const {
    return part(all, ((n_ + 1) * m_) + (t * p_), count * p_);
  }

 private:
  static state_space::Moments part(const Given& all, int64_t first, int64_t size) {
    return {all.mean.narrow(0, first, size), all.covariance.narrow(0, first, size).narrow(1, first, size)};
  }

  int64_t n_;
  int64_t m_;
  int64_t p_;
  Tensor mean_;
  Tensor design_;
  Tensor covariance_;
};

}  // namespace credence::test
