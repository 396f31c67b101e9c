#pragma once

#include <credence/tables/table.h>
#include <torch/arg.h>

#include <cstdint>
#include <filesystem>
#include <optional>

namespace credence {

/// What is left empty is inferred from the first rows of the file.
struct TableOptions {
  /// A space stands for any run of spaces and tabs.
  TORCH_ARG(std::optional<char>, separator);
  /// Whether the first row, after the skipped ones, names the columns.
  TORCH_ARG(std::optional<bool>, header);
  /// The number of rows above the table, blank ones included.
  TORCH_ARG(std::optional<int64_t>, skip_rows);
  /// '.' or ','.
  TORCH_ARG(std::optional<char>, decimal);
  /// Gives NaN for an empty or NA cell instead of refusing it.
  TORCH_ARG(bool, allow_missing) = false;
};

/// Reads a local file of delimited UTF-8 text, plain or gzipped. Throws std::invalid_argument, with the row and the
/// cause, if the file is malformed or its layout is ambiguous.
Table read_table(const std::filesystem::path& path, const TableOptions& options = {});

}  // namespace credence
