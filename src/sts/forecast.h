#pragma once

#include "sts/assembly.h"

namespace credence::sts {

/// Normals of these moments [draws, ...], mixed over the draws, in the model's dtype.
Distribution mixed_normals(const SumImpl& model, const Tensor& mean, const Tensor& variance);

/// Refuses a horizon that does not suit the model. Its steps come after the series.
Steps steps_ahead(const SumImpl& model, std::string_view method, const Horizon& horizon);

/// What follows a series, for each draw of the parameters. All is float64.
struct Outlook {
  /// `past` has the series' steps. Refuses a series that leaves some of the future unknown.
  Outlook(const SumImpl& model, const Steps& past, const Steps& future);

  Assembly assembly;
  state_space::State state;  ///< at the first future step
  Tensor mean;               ///< [..., steps]
  Tensor variance;
};

}  // namespace credence::sts
