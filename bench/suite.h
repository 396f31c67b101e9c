#pragma once

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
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

  /// Leaves a tensor for the peers, as float64.
  void share(const std::string& name, const at::Tensor& tensor) const {
    const at::Tensor flat = tensor.detach().to(at::kDouble).contiguous();
    std::ofstream(std::filesystem::path(words_[0]) / fmt::format("{}@{}", name, fmt::join(flat.sizes(), "x")),
                  std::ios::binary)
        .write(static_cast<const char*>(flat.const_data_ptr()), static_cast<std::streamsize>(flat.nbytes()));
  }

  static void report(const Case& row) {
    fmt::println(R"({{"case": "{}", "seconds": {}, "check": {}, "tolerance": {}, "target": {}}})", row.name,
                 row.seconds, row.check, row.tolerance, row.target);
  }

 private:
  std::vector<std::string> words_;
};

}  // namespace credence::bench
