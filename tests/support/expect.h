#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ATen/ATen.h>

#include <initializer_list>
#include <string>

namespace credence::test {

/// Equal shapes, and |actual - expected| <= tolerance (1 + |expected|). NaN and infinities must match in place.
inline testing::AssertionResult close(const at::Tensor& actual, const at::Tensor& expected, double tolerance = 1e-10) {
  if (actual.sizes() != expected.sizes()) {
    return testing::AssertionFailure() << "shape " << actual.sizes() << ", expected " << expected.sizes();
  }
  const auto a = actual.detach().to(at::kCPU, at::kDouble).flatten();
  const auto b = expected.detach().to(at::kCPU, at::kDouble).flatten();
  const auto wrong = at::isclose(a, b, tolerance, tolerance, /*equal_nan=*/true).logical_not().nonzero();
  if (wrong.numel() == 0) return testing::AssertionSuccess();
  const auto first = wrong[0].item<int64_t>();
  return testing::AssertionFailure() << wrong.numel() << " of " << a.numel() << " differ; element " << first << " is "
                                     << a[first].item<double>() << ", expected " << b[first].item<double>();
}

/// `action` throws, and the message contains every one of `parts`.
template <class Action>
testing::AssertionResult throws(const Action& action, std::initializer_list<std::string> parts) {
  try {
    action();
  } catch (const std::exception& error) {
    const std::string message = error.what();
    for (const auto& part : parts) {
      if (message.find(part) == std::string::npos) {
        return testing::AssertionFailure() << '"' << part << "\" is not in: " << message;
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace credence::test
