#include "replay/record/recorded_run.h"

#include "replay/record/interception.h"

namespace credence::replay {

RecordedRun record_run(const Step::Body& body, std::optional<at::Device> device) {
  Recorder recorder(device.value_or(at::kCPU));
  std::vector<Tensor> results;
  {
    const Interception interception(recorder);
    results = body();
  }
  std::optional<Recording> recording = recorder.finish(results);
  return {std::move(results), std::move(recording), recorder.reason(), recorder.device()};
}

}  // namespace credence::replay
