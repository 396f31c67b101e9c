#pragma once

#include <credence/credence.h>

#include "support/gradients.h"

namespace credence::test {

using AnyKernel = Shared<kernels::Kernel>;

/// A kernel for three columns, of which the last holds 0, 1 or 2.
struct KernelRow {
  std::string name;
  AnyKernel (*as_in_gpflow)();
  AnyKernel (*with_defaults)();
};

inline void PrintTo(const KernelRow& row, std::ostream* stream) { *stream << row.name; }

std::vector<KernelRow> kernel_table();

/// An entry of reference.h.
Tensor from_gpflow(const std::string& name);

/// Seeded points of shape `leading` + [3] that suit every row.
Tensor kernel_points(Shape leading, uint64_t seed = 0);

}  // namespace credence::test
