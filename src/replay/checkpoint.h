#pragma once

#include <ATen/core/MT19937RNGEngine.h>
#include <credence/core/tensor.h>

namespace credence::replay {

/// The state that a step changes, kept so that the step can be undone: generators and contiguous tensors.
class Checkpoint {
 public:
  /// Saves it now, unless it is tracked already, and again at each save().
  void track(const Tensor& tensor);
  void track(const at::Generator& generator);

  void save();
  void restore() const;

  [[nodiscard]] bool has_generators() const { return !generators_.empty(); }
  [[nodiscard]] bool is_empty() const { return tensors_.empty() && generators_.empty(); }
  [[nodiscard]] std::vector<at::Generator> generators() const;
  /// Tracks the same things, and saves them as they are now.
  [[nodiscard]] Checkpoint now() const;
  /// The saved copies of the tensors.
  [[nodiscard]] std::vector<Tensor> tensors() const;

 private:
  struct SavedTensor {
    Tensor live;
    Tensor copy;
  };
  struct SavedGenerator {
    at::Generator live;
    at::mt19937 engine{};
    std::optional<float> spare_float{};
    std::optional<double> spare_double{};
    Tensor device_state{};  // in place of the rest, for a generator that is not the CPU's

    void save();
    void restore() const;
  };

  std::vector<SavedTensor> tensors_;
  std::vector<SavedGenerator> generators_;
};

/// The given generator, or else LibTorch's global one for the device.
at::Generator resolve(const Generator& generator, at::Device device = at::kCPU);

}  // namespace credence::replay
