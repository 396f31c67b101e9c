#pragma once

#include "devices/mock_device.h"
#include "support/models.h"

namespace credence::test {

/// Each test runs on the mock device, and on a GPU where there is one.
inline const std::vector<at::Device> kDevices = {mock::kDevice, at::Device(at::kCUDA, 0)};

inline bool is_missing(at::Device device) { return device.is_cuda() && !at::hasCUDA(); }
inline std::string name_of(at::Device device) { return device.is_cuda() ? "Cuda" : "Mock"; }

inline void seed_with_device(uint64_t value, at::Device device) {
  seed(value);
  at::Generator(at::globalContext().defaultGenerator(device)).set_current_seed(value);
}

}  // namespace credence::test
