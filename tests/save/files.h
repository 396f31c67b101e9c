#pragma once

#include <credence/credence.h>

#include <fstream>
#include <random>

#include "save/architecture.h"
#include "save/json.h"
#include "save/weights.h"
#include "support/expect.h"
#include "support/models.h"

namespace credence::test {

namespace fs = std::filesystem;
namespace nn = torch::nn;
using saving::Json;

/// Each test has a folder of its own.
struct Saving : testing::Test {
  Saving() {
    fs::create_directory(folder);
    seed(0);
  }
  ~Saving() override { fs::remove_all(folder); }

  const fs::path folder = fs::temp_directory_path() / fmt::format("credence_save_{:08x}", std::random_device()());
  const fs::path path = folder / "model.safetensors";
};

inline constexpr const char* kFormat1File = "tests/save/format_1.safetensors";

inline std::string bytes_of(const fs::path& path) {
  std::ifstream stream(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

inline void write_bytes(const fs::path& path, const std::string& bytes) {
  fs::remove(path);  // some file systems flush a file that is truncated and rewritten
  std::ofstream(path, std::ios::binary) << bytes;
}

inline History train_briefly(const Model& model, const Data& data) {
  seed(3);
  return fit(model, data.x, data.y, FitOptions().epochs(2).batch_size(16).replay(false).progress(false));
}

inline Tensor predicted_draws(const Model& model, const Tensor& x) {
  return predict(model, x, PredictOptions().samples(3).seed(1).replay(false)).sample({2}, make_generator(2));
}

}  // namespace credence::test
