#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Splits text into rows and cells. Rows are numbered from 1, as a spreadsheet would.
namespace credence::tables {

/// Turns each run of spaces and tabs between cells into one space, so that one character separates them.
std::string collapse_whitespace(std::string_view text);

struct Row {
  int64_t number = 0;
  size_t begin = 0, end = 0;  // offsets into the text
  bool starts_quoted = false;
  bool has_open_quote = false;
  std::vector<std::string> cells;
};

/// Up to `count` rows of any width that are not blank, from below the first `skip`.
std::vector<Row> first_rows(std::string_view text, char separator, int64_t skip, size_t count);

[[noreturn]] void refuse_open_quote(int64_t row_number);

/// The data: rows of one width. Refuses a row of another width, unless it is blank.
class Grid {
 public:
  Grid(std::string_view text, char separator, int width, int64_t first_number);

  /// Trimmed cells, which live as long as the grid.
  std::vector<std::string_view> cells(int column) const;
  const std::vector<int64_t>& row_numbers() const { return row_numbers_; }

 private:
  size_t width_;
  std::string cells_;                 // row after row, without separators
  std::vector<uint32_t> ends_ = {0};  // of the cells, after a zero
  std::vector<int64_t> row_numbers_;
};

}  // namespace credence::tables
