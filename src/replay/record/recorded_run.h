#pragma once

#include <credence/replay/step.h>

#include "replay/record/recorder.h"

namespace credence::replay {

/// One eager run of a body, and what a recorder made of it.
struct RecordedRun {
  std::vector<Tensor> results;
  std::optional<Recording> recording;
  std::string reason;                // why there is no recording
  std::optional<at::Device> device;  // if that is the reason
};

/// Tensors may lie on the CPU, or on `device`.
RecordedRun record_run(const Step::Body& body, std::optional<at::Device> device = {});

}  // namespace credence::replay
