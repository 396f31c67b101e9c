#pragma once

#include "parameters/seed_source.h"
#include "replay/record/interception.h"
#include "save/safetensors.h"

namespace credence::saving {

/// While one lives, constructors on this thread may not ask for much more memory or work than the file's own tensors
/// account for, whatever sizes its options name. They draw from a generator of their own.
class Allowance {
 public:
  explicit Allowance(const Archive& archive);

  /// Counts elements that stay in memory.
  void charge(at::IntArrayRef shape);
  /// Counts a new module's own tensors.
  void charge_tensor(const Tensor& tensor);
  /// Whether random fills are left out, as they can be for a module that only fills the tensors that the file holds.
  void skip_fills(bool skips) { skips_fills_ = skips; }

 private:
  void inspect(const c10::FunctionSchema& schema, std::span<c10::IValue> arguments);
  void check(at::IntArrayRef shape) const;

  double most_elements_ = 1 << 22;  // of one tensor; floating, since a product of sizes may overflow
  double elements_kept_ = 0;
  int64_t tensors_left_;
  int64_t operations_left_;
  bool skips_fills_ = false;
  at::Generator generator_;
  SeedSource seeds_;
  replay::ArgumentWatcher watcher_;
};

}  // namespace credence::saving
