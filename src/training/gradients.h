#pragma once

#include <credence/replay/step.h>

#include <span>

// What fit() and compile() both do to get from a loss to gradients that are safe to apply.
namespace credence {

/// Dense, and undefined for a parameter that the loss does not depend on. Refuses if it depends on none.
std::vector<Tensor> gradients_of(const Tensor& loss, const std::vector<Tensor>& parameters);

/// Bounds each element by `value`, and then the joint length of all by `norm`. What is not finite stays so.
void clip(std::vector<Tensor>& gradients, std::optional<double> value, std::optional<double> norm);

/// True for an undefined tensor.
bool is_finite(const Tensor& contiguous);

/// Whether all of them are finite, with one wait for a device that they share.
bool are_finite(std::span<const Tensor> tensors);

/// Runs the step, and says whether all its results are finite. A replay regroups products, so at the edge of the range
/// the eager step has the last word.
[[nodiscard]] bool run_finite(replay::Step& step, std::span<const Tensor>& results);

}  // namespace credence
