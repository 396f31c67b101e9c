#pragma once

#include <credence/tables/read_table.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace credence::test {

/// Reads `bytes` as a table, by way of a temporary file called `name`.
inline Table table_of(const std::string& bytes, const TableOptions& options = {}, const std::string& name = "t.csv") {
  struct Folder {
    std::filesystem::path path = std::filesystem::temp_directory_path() / ("credence_" + std::to_string(getpid()));
    ~Folder() { std::filesystem::remove_all(path); }
  };
  static const Folder kFolder;
  std::filesystem::create_directories(kFolder.path);
  std::ofstream(kFolder.path / name, std::ios::binary) << bytes;
  return read_table(kFolder.path / name, options);
}

}  // namespace credence::test
