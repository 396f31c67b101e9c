#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace arrow::csv {
class BlockParser;
}

// Splits text into rows and cells with Arrow's CSV parser. Rows are numbered from 1, as a spreadsheet would.
namespace credence::tables {

/// Turns each run of spaces and tabs between cells into one space, since Arrow takes one separator character.
std::string collapse_whitespace(std::string_view text);

struct Row {
  int64_t number = 0;
  size_t begin = 0, end = 0;  // offsets into the text
  bool starts_quoted = false;
  std::vector<std::string> cells;
};

/// Up to `count` rows of any width that are not blank, from below the first `skip`.
std::vector<Row> first_rows(std::string_view text, char separator, int64_t skip, size_t count);

/// The data: rows of one width. Refuses a row of another width, unless it is blank.
class Grid {
 public:
  Grid(std::string text, char separator, int width, int64_t first_number);

  /// Trimmed cells, which live as long as the grid.
  std::vector<std::string_view> cells(int column) const;
  const std::vector<int64_t>& row_numbers() const { return row_numbers_; }

 private:
  std::shared_ptr<arrow::csv::BlockParser> parser_;
  std::vector<bool> filled_;  // for each parsed row
  std::vector<int64_t> row_numbers_;
};

}  // namespace credence::tables
