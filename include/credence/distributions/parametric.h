#pragma once

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/distributions/distribution.h>
#include <credence/math/functions.h>

#include <limits>

namespace credence::dist {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// What the families that are given by a few tensors have in common. Derive from Parametric.
class ParametricFamily : public Family {
 public:
  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] bool is_pure() const override { return true; }

 protected:
  /// For scalar events and parameters.
  ParametricFamily(const char* name, std::initializer_list<Operand> parameters);
  /// The last ranks[i] dimensions of parameter i belong to one member of the batch.
  ParametricFamily(const char* name, std::vector<Tensor> parameters, Shape ranks, Shape event_shape);

  [[nodiscard]] const Tensor& parameter(size_t index) const { return parameters()[index]; }
  /// `statistic`, whose last `rank` dimensions are its own, broadcast to the whole batch.
  [[nodiscard]] Tensor over_batch(const Operand& statistic, int64_t rank = 0) const;
  /// A tensor of shape `shape` + batch, in the parameters' dtype, to pass to a noise function.
  [[nodiscard]] Tensor like(at::IntArrayRef shape) const { return math::expand_front(batch_template(), shape); }

  void map_parameters(const BatchMap& map);

 private:
  /// Has the batch shape, in a way that a TorchScript trace can follow.
  [[nodiscard]] Tensor batch_template() const;

  const char* name_;
  Shape ranks_;
};

/// The base of the family Derived. Base may hold formulas that several families share.
template <class Derived, class Base = ParametricFamily>
class Parametric : public Base {
 public:
  [[nodiscard]] Distribution map_batch(const BatchMap& map) const override {
    Derived mapped = static_cast<const Derived&>(*this);
    mapped.map_parameters(map);
    return mapped;
  }

 protected:
  using Base::Base;
};

/// formula(value) where `inside` is true, and `outside` elsewhere. There the formula sees `stand_in`, a point of the
/// support, so that no NaN reaches a gradient. `inside` lacks the last `rank` dimensions of the value.
Tensor where_inside(const Tensor& inside, const Tensor& value, const Operand& stand_in,
                    const std::function<Tensor(const Tensor&)>& formula, const Operand& outside = -kInfinity,
                    int64_t rank = 0);

}  // namespace credence::dist
