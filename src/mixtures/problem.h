#pragma once

#include <credence/mixtures/em.h>

#include "mixtures/sweep.h"

// The checked data and options of a fit.
namespace credence::em {

/// x as [rows, d] for a Sweep. A vector becomes one column.
Tensor as_table(std::string_view caller, const Tensor& x);

struct Problem {
  Problem(std::string_view name, const Tensor& x, int64_t count, bool full, const EmOptions& given);

  /// Sets the spread, and the ridge with it.
  void measure_in(const Tensor& units);
  /// The width below which a component is mostly ridge.
  [[nodiscard]] Tensor narrow() const;

  std::string_view caller;
  int64_t components;
  EmOptions options;
  Rows rows;
  double total = 0;    ///< of the weights
  Tensor mean;         ///< of the data, as for one component
  Tensor spread;       ///< each column's unit: at first its standard deviation, or 1 if it is constant
  Tensor is_constant;  ///< for each column
  Tensor varies;       ///< for each column, given those before it
  Tensor ridge;        ///< the regularization, as a matrix
  Tensor covariance;   ///< of the data, with the ridge
};

}  // namespace credence::em
