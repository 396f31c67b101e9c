#pragma once

#include <credence/replay/step.h>

#include "replay/execute/program.h"

namespace credence::replay {

/// A function of one point that is recorded once, and replayed on blocks of points. Its products with a vector become
/// matrix products, and its scalar work fills vectors. The caller runs the points that it leaves in some other way.
class Lockstep {
 public:
  enum class Check : uint8_t { kAgrees, kTripped, kDiffers };

  /// Runs `body` once, and plans for about `count` points at a time. The body reads a point from `slots`, which cover
  /// their storage. The tensors in `shared` may change between runs; all others are constants.
  /// If `threads` is 0, those of LibTorch are used, and may share the work on one block.
  Lockstep(Step::Body body, std::vector<Tensor> slots, std::span<const Tensor> shared, int64_t count, int64_t threads);

  /// How the replay compared with the run that was recorded. Nothing if the body cannot run in lockstep: it cannot be
  /// recorded, draws or writes, or needs a library call or too much memory for each point.
  [[nodiscard]] std::optional<Check> first_check() const { return first_check_; }
  /// Compares the replay with the body, at the point in the slots.
  [[nodiscard]] Check check();

  /// Reads `count` points from `inputs`, one array for each slot, and writes one array for each result. Gives, in
  /// order, the points at which a guard tripped, whose results are unspecified.
  std::vector<int64_t> run(std::span<const void* const> inputs, std::span<void* const> outputs, int64_t count);

  /// Those of the run that was recorded.
  [[nodiscard]] const std::vector<Tensor>& results() const { return results_; }
  /// The points in a block.
  [[nodiscard]] int64_t width() const { return width_; }
  [[nodiscard]] std::string listing() const;

 private:
  /// One thread's copy of the program.
  struct Lane {
    std::vector<Tensor> blocks;  // the slots, the results and whether the guards held, each [width, ...]
    Program program;
  };

  [[nodiscard]] int64_t width_for(int64_t count) const;
  [[nodiscard]] std::vector<Tensor> new_blocks() const;
  void compile(int64_t count);
  void add_lane();
  bool run_block(const Lane& lane, std::span<const void* const> inputs, int64_t first, int64_t count) const;
  Check compare(const Step::Body& expected);

  Step::Body body_;
  std::vector<Tensor> slots_;
  std::vector<Tensor> results_;
  std::vector<Tensor> parameters_;
  std::vector<Tensor> one_;  // what a lane's blocks stand for
  int64_t threads_;
  int64_t threads_in_block_ = 1;
  int64_t largest_ = 0;  // buffer of one point
  int64_t width_ = 0;
  bool is_single_ = false;
  std::optional<Check> first_check_;
  Graph point_graph_;
  Graph block_graph_;
  std::vector<Lane> lanes_;
};

}  // namespace credence::replay
