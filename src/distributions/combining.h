#pragma once

#include <credence/distributions/counting.h>

// What the distributions that are made from others share.
namespace credence::dist {

/// The support with these bounds, either of which may be undefined or infinite, and of the same kind as `like`:
/// whole numbers, a continuum, or other atoms.
Support support_within(const Support& like, const Tensor& low, const Tensor& high);

/// Nothing for a user's family that does not give its support.
std::optional<Support> support_if_given(const Distribution& d);

/// A bound of a support, with `otherwise` where there is none.
Tensor bound_or(const Tensor& bound, double otherwise, const at::TensorOptions& options);

/// The dtype and device in which these meet. As in ATen, a tensor with dimensions outranks one without.
at::TensorOptions common_options(const std::vector<Tensor>& tensors);

std::vector<Tensor> joined(std::vector<Tensor> first, const std::vector<Tensor>& second);

/// The batch shape of a scalar `base` together with that of `others`.
Shape scalar_batch(std::string_view owner, const Distribution& base, const std::vector<Tensor>& others);

/// A log tail whose gradient is zero, not NaN, at an infinite x.
Tensor log_tail_of(const Distribution& base, const Tensor& x, TailSide side);

/// The y for which P(X <= y) = P(X < x).
Tensor just_below(const Support& support, const Tensor& x);

/// `x`, with a bound wherever it holds that bound's rounding to float32, as data that were cut off in float32 do.
Tensor restore_bounds(const Tensor& x, const Tensor& low, const Tensor& high);

/// log P(a < X <= b), from the tail in which it keeps its digits.
Tensor log_probability_between(const Distribution& base, const Tensor& a, const Tensor& b);

/// Whether count_quantile() applies.
bool is_counted(const Support& support);

/// The operands in the dtype and on the device in which they meet the parameters of `base`.
std::vector<Tensor> beside(const Distribution& base, std::string_view owner, std::initializer_list<Operand> operands);

// These broadcast by way of tensors, and not of sizes, which a TorchScript trace would keep as constants.
/// A tensor that has the batch shape of `d`.
Tensor batch_template(const Distribution& d);
/// `d` with its batch broadcast against the shape of `like`.
Distribution broadcast_with(const Distribution& d, const Tensor& like);
/// The parts, each with the batch shape that they have together.
std::vector<Distribution> broadcast_together(std::vector<Distribution> parts);

/// Independent draws of shape `shape` + `batch` + event, from a distribution whose batch broadcasts to `batch`.
Tensor sample_over(const Distribution& d, const Shape& batch, at::IntArrayRef shape, const Generator& generator);

}  // namespace credence::dist
