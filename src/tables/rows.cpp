#include "tables/rows.h"

#include <credence/core/error.h>

#include <algorithm>

#include "tables/cell.h"

namespace credence::tables {
namespace {

/// Reads cells as RFC 4180 has them. A quote counts only at the start of a cell, and a row also ends at a lone CR or
/// LF.
class Splitter {
 public:
  Splitter(std::string_view text, char separator) : text_(text), separator_(separator) {}

  [[nodiscard]] size_t offset() const { return offset_; }
  [[nodiscard]] bool is_done() const { return offset_ == text_.size(); }
  /// Whether a quote has swallowed the rest of the text.
  [[nodiscard]] bool has_open_quote() const { return has_open_quote_; }

  /// Calls `visit(cell, is_quoted)` for each trimmed cell of the next row.
  template <class Visit>
  void read_row(const Visit& visit) {
    do {
      const bool is_quoted = take('"');
      visit(trim(is_quoted ? read_quoted() : read_plain()), is_quoted);
    } while (take(separator_));
    take('\r');
    take('\n');
  }

 private:
  bool take(char wanted) {
    const bool is_next = !is_done() && text_[offset_] == wanted;
    offset_ += is_next ? 1 : 0;
    return is_next;
  }

  std::string_view read_plain() {
    const std::string_view rest = text_.substr(offset_);
    const auto ends_cell = [separator = separator_](char c) { return c == separator || c == '\n' || c == '\r'; };
    const std::string_view cell(rest.begin(), std::ranges::find_if(rest, ends_cell));
    offset_ += cell.size();
    return cell;
  }

  std::string_view read_quoted() {
    unquoted_.clear();
    while (true) {
      const size_t end = std::min(text_.find('"', offset_), text_.size());
      unquoted_ += text_.substr(offset_, end - offset_);
      offset_ = end;
      has_open_quote_ = !take('"');
      if (!take('"')) return unquoted_ += read_plain();
      unquoted_ += '"';
    }
  }

  std::string_view text_;
  char separator_;
  size_t offset_ = 0;
  bool has_open_quote_ = false;
  std::string unquoted_;
};

}  // namespace

void refuse_open_quote(int64_t row_number) { refuse("row {} opens a quote that is never closed", row_number); }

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
  Splitter splitter(text, separator);
  for (int64_t number = 1; !splitter.is_done() && rows.size() < count; ++number) {
    Row row{.number = number, .begin = splitter.offset(), .cells = {}};
    splitter.read_row([&](std::string_view cell, bool is_quoted) {
      if (row.cells.empty()) row.starts_quoted = is_quoted;
      row.cells.emplace_back(cell);
    });
    row.end = splitter.offset();
    row.has_open_quote = splitter.has_open_quote();
    if (number > skip && !std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(std::move(row));
  }
  return rows;
}

Grid::Grid(std::string_view text, char separator, int width, int64_t first_number) : width_(width) {
  cells_.reserve(text.size());
  Splitter splitter(text, separator);
  for (int64_t number = first_number; !splitter.is_done(); ++number) {
    const size_t begin = splitter.offset();
    const size_t earlier = ends_.size();
    bool is_filled = false;
    splitter.read_row([&](std::string_view cell, bool is_quoted) {
      // In a single column, "" is how a missing cell differs from a blank row.
      is_filled = is_filled || !cell.empty() || (is_quoted && width == 1);
      ends_.push_back((cells_ += cell).size());
    });
    if (splitter.has_open_quote()) refuse_open_quote(number);
    if (!is_filled) {
      ends_.resize(earlier);
    } else if (ends_.size() - earlier == width_) {
      row_numbers_.push_back(number);
    } else {
      refuse("row {} has {} cells separated by {:?}, but the table has {} columns: {:?}", number,
             ends_.size() - earlier, separator, width,
             fmt::format("{:.60}", trim(text.substr(begin, splitter.offset() - begin), "\r\n")));
    }
  }
}

std::vector<std::string_view> Grid::cells(int column) const {
  std::vector<std::string_view> cells;
  cells.reserve(row_numbers_.size());
  for (size_t i = column; i + 1 < ends_.size(); i += width_)
    cells.emplace_back(cells_.data() + ends_[i], ends_[i + 1] - ends_[i]);
  return cells;
}

}  // namespace credence::tables
