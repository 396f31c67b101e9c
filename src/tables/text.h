#pragma once

#include <filesystem>
#include <string>

namespace credence::tables {

/// The UTF-8 text of a local file, decompressed and decoded as need be, without a byte-order mark.
std::string read_text(const std::filesystem::path& path);

}  // namespace credence::tables
