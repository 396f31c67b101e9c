#pragma once

#include <credence/evidence/bridge.h>

namespace credence::bridging {

/// log(q1 / q2) at draws of one of the two densities, as float64 [chain, draw].
struct LogRatios {
  Tensor values;
  bool are_independent = false;
};

/// The optimal bridge estimate of log(Z1 / Z2), with its error and warnings.
BridgeResult estimate(const LogRatios& first, const LogRatios& second);

/// Of all elements. ATen's takes several times as long.
double variance_of(const Tensor& values);

}  // namespace credence::bridging
