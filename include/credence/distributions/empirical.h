#pragma once

#include <credence/distributions/parametric.h>

namespace credence::dist {

/// Equal mass on each of the n samples in `samples`, whose shape is batch + [n] + event. The event has `event_ndims`
/// dimensions.
class Empirical final : public Parametric<Empirical> {
 public:
  explicit Empirical(const Tensor& samples, int64_t event_ndims = 0, Validate validate = Validate::kYes);

  const Tensor& samples() const { return parameter(0); }
  int64_t size() const { return samples().sizes()[batch_shape().size()]; }

  Support support() const override;
  Tensor mean() const override { return samples().mean(axis()); }
  Tensor variance() const override { return centred().square().mean(axis()); }
  Tensor covariance() const override;
  Tensor mode() const override;
  Tensor entropy() const override { return -share(multiplicities()).log().mean(-1); }
  Distribution marginals() const override { return Empirical(samples().movedim(axis(), -1), 0, Validate::kNo); }

 private:
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  Tensor log_density(const Tensor& x) const override;
  Tensor log_below(const Tensor& x) const override;
  Tensor log_above(const Tensor& x) const override;
  Tensor value_at(const Tensor& p) const override;

  int64_t rank() const { return std::ssize(event_shape()); }
  int64_t axis() const { return -1 - rank(); }
  Tensor centred() const { return samples() - mean().unsqueeze(axis()); }
  Tensor share(const Tensor& count) const { return count.type_as(samples()) / size(); }
  Tensor log_share(const Tensor& count, const Tensor& x) const;
  /// How many samples are below the scalar x, or at most x.
  Tensor count_below(const Tensor& x, bool or_equal) const;
  /// How many samples equal x.
  Tensor count_at(const Tensor& x) const;
  /// batch + [n]: how often each sample occurs.
  Tensor multiplicities() const { return count_at(samples().movedim(axis(), 0)).movedim(0, -1); }
  /// The samples at an index of shape any + batch.
  Tensor pick(const Tensor& index) const;
};

}  // namespace credence::dist
