#pragma once

#include <ATen/ATen.h>
#include <ATen/DeviceAccelerator.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "clock.h"

namespace credence::bench {

/// One row of a comparison. The peers report a case of the same name.
struct Case {
  std::string name;
  double seconds;     ///< for the same work on both sides
  double check;       ///< a number that shows what was computed
  double tolerance;   ///< by which a peer's check may differ
  double target = 2;  ///< for the fastest peer's time over ours
  /// Further figures for the line. A peer that gives a "second_check" must match that too.
  std::map<std::string, double> more{};
  std::string side = "credence";  ///< or the name of a peer that runs in this program
};

/// Our side of a suite, which suite.py runs as PROGRAM FOLDER [WORD...].
class Suite {
 public:
  Suite(int argc, char** argv) : words_(argv + 1, argv + argc) {
    if (words_.empty()) throw std::invalid_argument("run this through ./run bench");
  }

  /// Whether the name holds one of the words, or there are none.
  [[nodiscard]] bool wants(const std::string& name) const {
    return words_.size() == 1 || std::any_of(words_.begin() + 1, words_.end(), [&](const std::string& word) {
             return name.find(word) != std::string::npos;
           });
  }

  /// Whether a word is this whole name. A slow case runs only then.
  [[nodiscard]] bool names(const std::string& name) const { return std::ranges::count(words(), name) > 0; }

  [[nodiscard]] std::span<const std::string> words() const { return std::span(words_).subspan(1); }

  /// Where `train` and `predict` put their models and data.
  static at::Device device() {
    const char* name = std::getenv("CREDENCE_BENCH_DEVICE");
    return {name == nullptr ? "cpu" : name};
  }

  /// Waits for the device, if it is not the CPU.
  static void wait() {
    static const at::Device kDevice = device();
    if (!kDevice.is_cpu()) at::accelerator::synchronizeDevice(kDevice.index());
  }

  /// Leaves a tensor for the peers, as float64.
  void share(const std::string& name, const at::Tensor& tensor) const {
    const at::Tensor flat = tensor.detach().to(at::kCPU, at::kDouble).contiguous();
    std::ofstream(std::filesystem::path(words_[0]) / fmt::format("{}@{}", name, fmt::join(flat.sizes(), "x")),
                  std::ios::binary)
        .write(static_cast<const char*>(flat.const_data_ptr()), static_cast<std::streamsize>(flat.nbytes()));
  }

  static void report(const Case& row) {
    fmt::print(R"({{"case": "{}", "side": "{}", "seconds": {}, "check": {}, "tolerance": {}, "target": {})", row.name,
               row.side, row.seconds, row.check, row.tolerance, row.target);
    for (const auto& [key, value] : row.more) fmt::print(R"(, "{}": {})", key, value);
    fmt::println(R"(, "peak_memory_mb": {:.1f}}})", peak_memory_mb());
    std::fflush(stdout);
  }

 private:
  std::vector<std::string> words_;
};

}  // namespace credence::bench
