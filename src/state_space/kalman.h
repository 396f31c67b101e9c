#pragma once

#include <credence/core/tensor.h>

#include <initializer_list>

#include "state_space/scan/problem.h"

namespace credence::state_space {

/// A tensor for each slot of the scan, undefined where the slot is not in use.
using Slots = std::array<Tensor, scan::kSlotCount>;
/// A set of slots.
using Mask = int64_t;

constexpr Mask mask_of(int slot) { return Mask{1} << slot; }
constexpr bool contains(Mask mask, int slot) { return (mask & mask_of(slot)) != 0; }
constexpr Mask mask_of(std::initializer_list<scan::Slot> slots) {
  Mask mask = 0;
  for (const scan::Slot slot : slots) mask |= mask_of(slot);
  return mask;
}

/// How many of an input's last dimensions are not batch ones. `varying` holds the coefficients that have steps.
int64_t own_rank(int input, Mask varying);

/// The dispatcher operation: the `wanted` results or gradients, from inputs on the CPU. It has no autograd history.
/// With `same_gaps`, all series must miss the same values, and covariances get only the batch dimensions that they
/// need.
Slots scan_operation(const Slots& inputs, Mask varying, Mask wanted, bool same_gaps);

/// The `wanted` results, from checked inputs of one dtype on any device. The total, the terms and the next state are
/// differentiable.
Slots kalman(const Slots& inputs, Mask varying, Mask wanted);

}  // namespace credence::state_space
