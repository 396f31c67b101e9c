#include <credence/core/error.h>
#include <credence/tables/read_table.h>

#include <algorithm>
#include <unordered_set>

#include "tables/cell.h"
#include "tables/contents.h"
#include "tables/layout.h"
#include "tables/text.h"

namespace credence {
namespace tables {
namespace {

void validate(const TableOptions& options) {
  const char separator = options.separator().value_or(',');
  require(std::string_view("\"\r\n").find(separator) == std::string_view::npos,
          "separator is {:?}, but cannot be a quote or a line end", separator);
  const char decimal = options.decimal().value_or('.');
  require(decimal == '.' || decimal == ',', "decimal is {:?}, but must be '.' or ','", decimal);
  const auto skip = options.skip_rows().value_or(0);
  require(skip >= 0, "skip_rows is {}, but cannot be negative", skip);
}

// Repeats or fractions mark an unnamed column as data.
bool are_row_labels(const std::vector<std::string_view>& cells) {
  std::unordered_set<std::string_view> seen;
  return std::ranges::all_of(cells, [&](std::string_view cell) {
    return (is_text(cell) || trim(cell, "0123456789").empty()) && seen.insert(cell).second;
  });
}

// A spreadsheet's row of sums would pass for one more observation.
void refuse_totals(const Grid& grid) {
  const auto cells = grid.cells(0);
  const auto last = cells.back();
  std::string word(last);
  for (char& c : word) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  constexpr std::array<std::string_view, 4> kWords{"total", "totals", "grand total", "sum"};
  const bool is_total = std::ranges::count(kWords, trim(word, ":")) > 0 && std::ranges::count(cells, last) == 1;
  require(!is_total, "row {} starts with {:?} and looks like a row of sums; delete it, or rename it if it is data",
          grid.row_numbers().back(), last);
}

// A spreadsheet writes a missing cell of a single column as an empty line. To skip it would shift a series.
void refuse_gaps(const std::vector<int64_t>& data_rows) {
  const auto before = std::ranges::adjacent_find(data_rows, [](int64_t row, int64_t next) { return next > row + 1; });
  if (before == data_rows.end()) return;
  refuse(
      "row {} is empty, which in a single column could be a missing value or a blank row; write NA there, or delete it",
      *before + 1);
}

std::vector<int64_t> unused_rows(const std::vector<int64_t>& data_rows, int64_t header_row) {
  std::vector<int64_t> unused;
  int64_t number = 1;
  for (const auto row : data_rows) {
    for (; number < row; ++number) {
      if (number != header_row) unused.push_back(number);
    }
    ++number;
  }
  return unused;
}

Contents read_contents(const std::filesystem::path& path, const TableOptions& options) {
  validate(options);
  auto text = read_text(path);
  const char separator = infer_separator(text, options);
  if (separator == ' ') text = collapse_whitespace(text);
  const auto [header, start, width, decimal] = infer_layout(text, separator, options);
  for (const auto& cell : start.cells) {
    require(start.end < text.size() || cell.find('\n') == cell.npos, "row {} opens a quote that is never closed",
            start.number);
  }
  text.erase(0, header ? start.end : start.begin);
  Grid grid(std::move(text), separator, width, start.number + (header ? 1 : 0));
  require(!grid.row_numbers().empty(), "there are no rows of data");
  refuse_totals(grid);

  auto names = header ? header->cells : std::vector<std::string>(width);
  // A separator at the end of every line makes no column.
  while (names.size() > 1 && names.back().empty() &&
         std::ranges::all_of(grid.cells(static_cast<int>(names.size()) - 1), &std::string_view::empty)) {
    names.pop_back();
  }
  if (names.size() == 1 && options.allow_missing()) refuse_gaps(grid.row_numbers());
  const bool labelled = header && names.size() > 1 && names[0].empty() && are_row_labels(grid.cells(0));
  if (labelled) names.erase(names.begin());
  for (size_t index = 0; index < names.size(); ++index) {
    if (names[index].empty()) names[index] = std::to_string(index);
  }
  auto skipped = unused_rows(grid.row_numbers(), header ? start.number : 0);
  return {.path = path.string(),
          .grid = std::move(grid),
          .has_row_labels = labelled,
          .names = std::move(names),
          .skipped_rows = std::move(skipped),
          .decimal = decimal,
          .allow_missing = options.allow_missing()};
}

}  // namespace
}  // namespace tables

Table read_table(const std::filesystem::path& path, const TableOptions& options) {
  try {
    return Table(std::make_shared<const tables::Contents>(tables::read_contents(path, options)));
  } catch (const std::invalid_argument& error) {
    refuse("read_table: {}: {}", path.string(), error.what());
  }
}

}  // namespace credence
