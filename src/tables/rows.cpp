#include "tables/rows.h"

#include <arrow/csv/parser.h>

#include <algorithm>
#include <limits>

#include "tables/cell.h"
#include "tables/status.h"

namespace credence::tables {
namespace {

arrow::csv::ParseOptions parse_options(char separator) {
  arrow::csv::ParseOptions options;
  options.delimiter = separator;
  options.newlines_in_values = true;
  options.ignore_empty_lines = false;  // so that they count in the row numbers
  return options;
}

// Adapts `visit(cell, quoted)` to Arrow's visitors.
template <class Visit>
auto cell_visitor(Visit visit) {
  return [visit](const uint8_t* data, uint32_t size, bool quoted) {
    visit(trim({reinterpret_cast<const char*>(data), size}), quoted);
    return arrow::Status::OK();
  };
}

}  // namespace

std::string collapse_whitespace(std::string_view text) {
  std::string result;
  bool quoted = false;
  bool gap = false;
  for (const char c : text) {
    if (!quoted && (c == ' ' || c == '\t')) {
      gap = !result.empty() && result.back() != '\n' && result.back() != '\r';
      continue;
    }
    if (gap && c != '\n' && c != '\r') result += ' ';
    gap = false;
    if (c == '"') quoted = !quoted;
    result += c;
  }
  return result;
}

std::vector<Row> first_rows(std::string_view text, char separator, int64_t skip, size_t count) {
  std::vector<Row> rows;
  size_t offset = 0;
  for (int64_t number = 1; offset < text.size() && rows.size() < count; ++number) {
    arrow::csv::BlockParser parser(parse_options(separator), /*num_cols=*/-1, number, /*max_num_rows=*/1);
    uint32_t size = 0;
    check(parser.ParseFinal(text.substr(offset), &size));
    Row row{.number = number, .begin = offset, .end = offset + size, .cells = {}};
    offset += size;
    check(parser.VisitLastRow(cell_visitor([&](std::string_view cell, bool quoted) {
      if (row.cells.empty()) row.starts_quoted = quoted;
      row.cells.emplace_back(cell);
    })));
    if (number > skip && !std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(std::move(row));
  }
  return rows;
}

Grid::Grid(std::string text, char separator, int width, int64_t first_number) {
  // Arrow lets an open quote swallow the rest of the file. This blank row then goes missing, which shows it.
  text += "\n\n";

  std::vector<int64_t> unparsed;  // blank rows of another width
  std::string ragged;
  auto options = parse_options(separator);
  options.invalid_row_handler = [&](const arrow::csv::InvalidRow& row) {
    if (trim(row.text, std::string{' ', '\t', separator}).empty()) {
      unparsed.push_back(row.number);
      return arrow::csv::InvalidRowResult::Skip;
    }
    ragged = fmt::format("row {} has {} cells separated by {:?}, but the table has {} columns: {:?}", row.number,
                         row.actual_columns, separator, width, fmt::format("{:.60}", row.text));
    return arrow::csv::InvalidRowResult::Error;
  };
  parser_ = std::make_shared<arrow::csv::BlockParser>(options, width, first_number, std::numeric_limits<int>::max());
  uint32_t size = 0;
  const auto status = parser_->ParseFinal(text, &size);
  require(ragged.empty(), "{}", ragged);
  check(status);

  filled_.resize(parser_->num_rows());
  for (int column = 0; column < width; ++column) {
    size_t row = 0;
    check(parser_->VisitColumn(column, cell_visitor([&](std::string_view cell, bool quoted) {
                                 // In a single column, "" is how a missing cell differs from a blank row.
                                 if (!cell.empty() || (quoted && width == 1)) filled_[row] = true;
                                 ++row;
                               })));
  }
  int64_t number = first_number;
  for (const bool filled : filled_) {
    while (std::ranges::binary_search(unparsed, number)) ++number;
    if (filled) row_numbers_.push_back(number);
    ++number;
  }
  require(!filled_.back(), "row {} opens a quote that is never closed", number - 1);
}

std::vector<std::string_view> Grid::cells(int column) const {
  std::vector<std::string_view> cells;
  cells.reserve(row_numbers_.size());
  size_t row = 0;
  check(parser_->VisitColumn(column, cell_visitor([&](std::string_view cell, bool /*quoted*/) {
                               if (filled_[row++]) cells.push_back(cell);
                             })));
  return cells;
}

}  // namespace credence::tables
