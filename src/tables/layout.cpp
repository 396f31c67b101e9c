#include "tables/layout.h"

#include <credence/core/error.h>

#include <algorithm>
#include <functional>
#include <map>
#include <span>

#include "tables/cell.h"

namespace credence::tables {
namespace {

using Rows = std::span<const Row>;

constexpr size_t kSampleRows = 100;
constexpr size_t kSampleBytes = 1 << 20;

bool has_number(const Row& row) { return std::ranges::any_of(row.cells, is_number); }
bool has_text(const Row& row) { return std::ranges::any_of(row.cells, is_text); }

struct Width {
  size_t cells = 0;
  size_t rows = 0;
};

// A tie goes to the later rows, since titles come first.
Width commonest_width(Rows rows) {
  std::map<size_t, size_t> counts;
  Width best;
  for (const auto& row : rows) {
    const auto count = ++counts[row.cells.size()];
    if (count >= best.rows) best = {.cells = row.cells.size(), .rows = count};
  }
  return best;
}

// R's write.table gives its quoted row labels no cell in the header.
bool lacks_label_cell(Rows rows, size_t width) {
  return rows.size() > 1 && rows[0].cells.size() + 1 == width && !has_number(rows[0]) &&
         std::ranges::all_of(rows, &Row::starts_quoted) && has_number(rows[1]) && !rows[1].cells.back().empty();
}

bool is_comment(const Row& row, size_t width, char separator) {
  return row.cells[0].starts_with('#') && is_text(row.cells[0]) &&
         (row.cells.size() != width || separator == ' ' || (width == 1 && row.cells[0].starts_with("# ")));
}

// A spreadsheet pads a title with empty cells to the width of the table.
bool is_title(const Row& row, size_t width) {
  const bool padded =
      width > 1 && std::all_of(row.cells.begin() + 1, row.cells.end(), std::mem_fn(&std::string::empty));
  return has_text(row) && (row.cells.size() != width || padded);
}

// Titles are skipped only above a plain header. Elsewhere they could be damaged rows, and are refused as such.
Rows below_titles(Rows rows, size_t width, char separator, const TableOptions& options) {
  while (rows.size() > 1 && is_comment(rows[0], width, separator)) rows = rows.subspan(1);
  if (options.header() == false) return rows;
  const Rows rest(std::ranges::find_if_not(rows, [&](const Row& row) { return is_title(row, width); }), rows.end());
  const bool header_follows = !rest.empty() && !has_number(rest[0]) && std::ranges::any_of(rest, has_number);
  return header_follows ? rest : rows;
}

// The names that pandas gives to the columns of an array.
bool counts_from_zero(std::span<const std::string> cells) {
  int next = 0;
  return std::ranges::all_of(cells, [&](const std::string& cell) { return cell == std::to_string(next++); });
}

// Whether each text cell of the first row is a category: one that comes again in its column.
bool text_recurs(Rows rows) {
  const auto& first = rows[0].cells;
  for (size_t column = 0; column < first.size(); ++column) {
    const auto repeats = [&](const Row& row) {
      return column < row.cells.size() && row.cells[column] == first[column];
    };
    if (is_text(first[column]) && std::ranges::none_of(rows.subspan(1), repeats)) return false;
  }
  return true;
}

bool starts_with_header(Rows rows) {
  const Row& first = rows[0];
  if (first.cells[0].empty() && counts_from_zero(std::span(first.cells).subspan(1))) return true;
  if (!has_text(first)) {
    if (first.cells.size() == 1 || !counts_from_zero(first.cells)) return false;
  } else if (has_number(first)) {
    if (text_recurs(rows)) return false;
  } else if (std::ranges::any_of(rows, has_number) || !text_recurs(rows)) {
    return true;
  }
  refuse("row {} could be a header or data: {:?}; name every column with text, or set header to true or false",
         first.number, fmt::format("{:.60}", fmt::to_string(fmt::join(first.cells, ", "))));
}

// 1,234 could group thousands, so it is no evidence of a decimal comma.
bool shows_decimal_comma(const std::string& cell) {
  const auto comma = cell.find(',');
  return comma != cell.npos && is_number(cell) &&
         (cell.size() - comma != 4 || cell.starts_with('0') || cell.starts_with("-0"));
}

}  // namespace

char infer_separator(std::string_view text, const TableOptions& options) {
  if (const auto given = options.separator()) return *given;
  const auto head = text.substr(0, kSampleBytes);
  const auto collapsed = collapse_whitespace(head);
  // On a tie the earlier one wins: commas and spaces also occur inside cells.
  char best = 0;
  size_t best_rows = 0;
  for (const char separator : {'\t', ';', ',', '|', ' '}) {
    const auto rows =
        first_rows(separator == ' ' ? collapsed : head, separator, options.skip_rows().value_or(0), kSampleRows);
    const auto width = commonest_width(rows);
    if (width.cells < 2 || width.rows <= best_rows) continue;
    if (separator == ' ' && ((best != 0 && best != '\t') || std::ranges::none_of(rows, has_number))) continue;
    best = separator;
    best_rows = width.rows;
  }
  return best != 0 ? best : ',';
}

Layout infer_layout(std::string_view text, char separator, const TableOptions& options) {
  const auto sample = first_rows(text, separator, options.skip_rows().value_or(0), kSampleRows);
  require(!sample.empty(), "there are no rows of data");
  const auto width = commonest_width(sample).cells;
  const auto rows = options.skip_rows() ? Rows(sample) : below_titles(sample, width, separator, options);

  Layout layout{.header = {}, .start = rows[0], .width = static_cast<int>(width)};
  if (options.header() != false && lacks_label_cell(rows, width)) {
    layout.header = rows[0];
    layout.header->cells.emplace(layout.header->cells.begin());
  } else {
    require(rows[0].cells.size() == width,
            "row {} has {} cells separated by {:?}, but most rows have {}; if it is a title, set skip_rows",
            rows[0].number, rows[0].cells.size(), separator, width);
    const auto header = options.header();
    if (header ? *header : starts_with_header(rows)) layout.header = rows[0];
  }
  const bool commas =
      std::ranges::any_of(rows, [](const Row& row) { return std::ranges::any_of(row.cells, shows_decimal_comma); });
  layout.decimal = options.decimal().value_or(commas ? ',' : '.');
  return layout;
}

}  // namespace credence::tables
