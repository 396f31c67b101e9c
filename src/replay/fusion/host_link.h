#pragma once

#include <credence/replay/step.h>

#include "replay/device/rehearsal.h"
#include "replay/graph/graph.h"

namespace credence::replay {

/// All that passes between the host and a graph on a device. Kernels read and write it in pinned memory, so no copy
/// need be launched.
class HostLink {
 public:
  /// Adds the nodes that fetch the caller's CPU tensors and that write the digest, and gives each guard its flag.
  HostLink(Graph& graph, std::span<const Tensor> results, at::Device device);

  void before_run() const;
  /// Once the run has ended. Nothing if a guard tripped.
  [[nodiscard]] std::optional<Digest> digest() const;

 private:
  void fetch_inputs(Graph& graph);
  void write_digest(Graph& graph, std::span<const Tensor> results);
  [[nodiscard]] Tensor pinned(int64_t count, at::ScalarType dtype) const;

  at::Device device_;
  std::vector<HostCopy> inputs_;
  Tensor digest_;  // whether the guards held, whether all is finite, and then Digest::numbers
};

}  // namespace credence::replay
