#pragma once

#include <credence/core/tensor.h>

namespace credence {

/// While one lives, the parts that this thread makes draw their seeds from `generator`, and not from the global one.
class SeedSource {
 public:
  explicit SeedSource(const at::Generator& generator);
  SeedSource(const SeedSource&) = delete;
  SeedSource& operator=(const SeedSource&) = delete;
  ~SeedSource();

 private:
  Generator previous_;
};

}  // namespace credence
