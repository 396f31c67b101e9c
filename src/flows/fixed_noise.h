#pragma once

#include <credence/core/random.h>

namespace credence::flows {

/// Answers calls for noise like [n, batch..., rest...] with the draws `start` to `start` + n of a fixed Latin hypercube
/// of `count` draws, the same for every member of the batch. It uses no generator, so a trace or a replay can keep it.
class FixedNoise final : public NoiseSource {
 public:
  FixedNoise(int64_t count, int64_t start, int64_t batch_rank)
      : count_(count), start_(start), batch_rank_(batch_rank) {}

  Tensor draw(Kind kind, const Tensor& like) override;

 private:
  int64_t count_;
  int64_t start_;
  int64_t batch_rank_;
  uint64_t calls_ = 0;
};

}  // namespace credence::flows
