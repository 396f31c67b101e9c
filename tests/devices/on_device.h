#pragma once

#include "devices/mock_device.h"
#include "replay/device/kernel_module.h"
#include "support/models.h"
#include "support/replay.h"

namespace credence::test {

/// Each test runs on a GPU where there is one, and otherwise on the mock device.
inline const std::vector<at::Device> kDevices = {mock::kDevice, at::Device(at::kCUDA, 0)};

inline bool is_missing(at::Device device) { return device.is_cuda() != at::hasCUDA(); }
inline std::string name_of(at::Device device) { return device.is_cuda() ? "Cuda" : "Mock"; }

inline void seed_with_device(uint64_t value, at::Device device) {
  seed(value);
  at::Generator(at::globalContext().defaultGenerator(device)).set_current_seed(value);
}

/// While this lives, a step on the device gets generated kernels at its third run.
class FusingAtOnce {
 public:
  explicit FusingAtOnce(at::Device device)
      : patience_(replay::KernelModule::compiler(device.type()).patience), before_(std::exchange(patience_, 0)) {}
  FusingAtOnce(const FusingAtOnce&) = delete;
  FusingAtOnce& operator=(const FusingAtOnce&) = delete;
  ~FusingAtOnce() { patience_ = before_; }

 private:
  int64_t& patience_;
  int64_t before_;
};

/// After each call of `change`, generated kernels must give what the body gives.
inline void expect_fuses(at::Device device, const replay::Step::Body& body, const std::function<void()>& change,
                         double tolerance) {
  const FusingAtOnce at_once(device);
  replay::Step step(body);
  for (int run = 0; run < 3; ++run) step.run();
  ASSERT_THAT(step.listing(), testing::HasSubstr("generated kernels")) << step.report().eager_reason;
  for (int run = 0; run < 2; ++run) {
    change();
    seed_with_device(run, device);
    const std::vector<Tensor> expected = body();
    seed_with_device(run, device);
    const std::vector<Tensor>& actual = step.run();
    for (size_t i = 0; i < expected.size(); ++i)
      ASSERT_TRUE(close_in_norm(actual[i], expected[i], tolerance)) << "result " << i;
  }
  EXPECT_EQ(step.report().replayed, 4) << step.report().disagreements << " disagreements";
}

}  // namespace credence::test
