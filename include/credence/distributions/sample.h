#pragma once

#include <ATen/TensorOperators.h>
#include <credence/distributions/distribution.h>

namespace credence::dist {

/// Independent draws from `base`, gathered into one event of shape `shape` + the base's event shape.
class Sample final : public Family {
 public:
  Sample(Distribution base, Shape shape);

  const Distribution& base() const { return base_; }
  const Shape& sample_shape() const { return shape_; }
  /// How many draws an event holds.
  int64_t count() const;

  std::string name() const override { return "Sample(" + base_.name() + ")"; }
  Support support() const override { return batch_shape().empty() ? base_.support() : copies().support(); }
  Tensor mean() const override { return repeated(base_.mean()); }
  Tensor variance() const override { return repeated(base_.variance()); }
  Tensor stddev() const override { return repeated(base_.stddev()); }
  Tensor covariance() const override;
  Tensor mode() const override { return repeated(base_.mode()); }
  Tensor entropy() const override { return base_.entropy() * count(); }
  Distribution marginals() const override { return copies().marginals(); }
  bool is_reparameterized() const override { return base_.is_reparameterized(); }
  bool is_pure() const override { return base_.is_pure(); }
  Distribution map_batch(const BatchMap& map) const override { return Sample(base_.map_batch(map), shape_); }

 private:
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  Draw draw_with_density(at::IntArrayRef shape, const Generator& generator) const override;
  Tensor log_density(const Tensor& value) const override;

  /// From batch + any to batch + shape + any.
  Tensor repeated(const Tensor& statistic) const;
  Distribution copies() const;
  /// From shape + any + the base's event to any + the whole event.
  Tensor gathered(Tensor draws) const;
  Tensor summed(const Tensor& log_prob) const;

  Distribution base_;
  Shape shape_;
};

}  // namespace credence::dist
