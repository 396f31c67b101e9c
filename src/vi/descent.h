#pragma once

#include <credence/vi/vi.h>

namespace credence::surrogates {

struct Descent {
  Tensor losses;
  std::vector<std::string> warnings{};
  replay::Report replay{};
};

/// Whether the learning rates fall to zero from what they are at first.
enum class Decay : bool { kNo, kYes };

/// Trains a built surrogate. `options` are checked, and give the steps.
Descent descend(const Posterior& posterior, Surrogate& surrogate, torch::optim::Optimizer& optimizer, Decay decay,
                const ViOptions& options);

}  // namespace credence::surrogates
