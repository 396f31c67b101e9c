#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tables/rows.h"

namespace credence::tables {

/// What a Table refers to.
struct Contents {
  std::string path;
  Grid grid;
  bool has_row_labels = false;  // if so, they are the grid's first column
  std::vector<std::string> names;
  std::vector<int64_t> skipped_rows;
  char decimal = '.';
  bool allow_missing = false;
};

}  // namespace credence::tables
