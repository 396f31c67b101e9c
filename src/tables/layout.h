#pragma once

#include <credence/tables/read_table.h>

#include <optional>
#include <string_view>

#include "tables/rows.h"

// Infers from the first rows of a file what the options leave open.
namespace credence::tables {

struct Layout {
  std::optional<Row> header;  // with a cell for every column
  Row start;                  // the header, or else the first row of data
  int width = 0;
  char decimal = '.';
};

char infer_separator(std::string_view text, const TableOptions& options);

/// For the separator ' ', `text` has been through `collapse_whitespace`.
Layout infer_layout(std::string_view text, char separator, const TableOptions& options);

}  // namespace credence::tables
