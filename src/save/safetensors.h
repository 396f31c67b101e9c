#pragma once

#include <credence/core/tensor.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>

namespace credence::saving {

/// Raise it when a reader of the version before would misread a new file.
inline constexpr int64_t kFormatVersion = 1;
inline constexpr int64_t kDefaultMostBytes = int64_t{4} << 30;

/// What a file holds. A model's tensors go by their paths, and all others by a prefix that ends in a slash. Keys of
/// metadata start with "credence.".
struct Archive {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> metadata;

  // These refuse a name that is absent.
  [[nodiscard]] const Tensor& tensor(const std::string& name) const;
  [[nodiscard]] const std::string& text(const std::string& key) const;
};

/// Replaces `path` atomically, and adds the format version and a checksum of everything. Tensors may be on any device
/// and have any strides.
void write_safetensors(const Archive& archive, const std::filesystem::path& path);

/// Tensors on the CPU, each with its own memory, which in all is less than the file's size. A file that is too large,
/// damaged or of a newer format is refused.
Archive read_safetensors(const std::filesystem::path& path, int64_t most_bytes = kDefaultMostBytes);

/// Runs `work`, and starts the message of any failure with `context`, such as "load: cannot read model.safetensors".
/// Bad contents give a std::invalid_argument, and a failure of the system a std::runtime_error.
void with_context(const std::string& context, const std::function<void()>& work);

}  // namespace credence::saving
