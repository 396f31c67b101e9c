#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/tables/table.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "tables/cell.h"
#include "tables/contents.h"

namespace credence {
namespace {

// One column of a table, with what its messages need.
class ColumnView {
 public:
  ColumnView(const tables::Contents& contents, const ColumnKey& key)
      : contents_(contents),
        index_(std::visit([&](const auto& value) { return find(contents, value); }, key)),
        cells_(contents.grid.cells(index_ + (contents.has_row_labels ? 1 : 0))) {}

  Tensor numbers() const {
    std::vector<double> values(cells_.size());
    for (size_t row = 0; row < cells_.size(); ++row) {
      const auto number = tables::parse_number(cells_[row], contents_.decimal);
      if (number && !std::isnan(*number)) {
        values[row] = *number;
      } else if (number || tables::is_missing(cells_[row])) {
        permit_missing(row);
        values[row] = std::numeric_limits<double>::quiet_NaN();
      } else if (tables::is_number(cells_[row])) {
        refuse_cell(row, fmt::format("is not a number with the decimal mark {:?}; set decimal, or remove the marks "
                                     "that group thousands",
                                     contents_.decimal));
      } else {
        refuse_cell(row, "is not a number; correct it, or read a column of categories with codes()");
      }
    }
    return at::tensor(values, at::kDouble);
  }

  std::vector<std::string> categories() const {
    std::set<std::string_view> distinct(cells_.begin(), cells_.end());
    std::erase_if(distinct, tables::is_missing);
    return {distinct.begin(), distinct.end()};
  }

  Tensor codes() const {
    const auto sorted = categories();
    std::vector<int64_t> codes(cells_.size(), -1);
    for (size_t row = 0; row < cells_.size(); ++row) {
      if (tables::is_missing(cells_[row])) {
        permit_missing(row);
      } else {
        codes[row] = std::ranges::lower_bound(sorted, cells_[row]) - sorted.begin();
      }
    }
    return at::tensor(codes, at::kLong);
  }

 private:
  static int find(const tables::Contents& contents, int64_t index) {
    const auto count = std::ssize(contents.names);
    require(-count <= index && index < count, "{}: the column index is {}, but must be from {} to {}", contents.path,
            index, -count, count - 1);
    return static_cast<int>(index < 0 ? index + count : index);
  }

  static int find(const tables::Contents& contents, const std::string& name) {
    constexpr size_t kListed = 20;
    const auto& names = contents.names;
    const auto matches = std::ranges::count(names, name);
    require(matches > 0, "{}: there is no column {:?}; the columns are {}{}", contents.path, name,
            c10::ArrayRef(names).slice(0, std::min(names.size(), kListed)).vec(),
            names.size() > kListed ? " and more" : "");
    require(matches == 1, "{}: {} columns are named {:?}; choose one by its index", contents.path, matches, name);
    return static_cast<int>(std::ranges::find(names, name) - names.begin());
  }

  void permit_missing(size_t row) const {
    if (!contents_.allow_missing) refuse_cell(row, "is a missing value; fill it in, or set allow_missing");
  }

  [[noreturn]] void refuse_cell(size_t row, std::string_view cause) const {
    refuse("{}: row {}, column {:?}: {:?} {}", contents_.path, contents_.grid.row_numbers()[row],
           contents_.names[index_], fmt::format("{:.60}", cells_[row]), cause);
  }

  const tables::Contents& contents_;
  int index_;
  std::vector<std::string_view> cells_;
};

template <class Keys>
Tensor stack_columns(const Table& table, const Keys& keys) {
  require(!std::empty(keys), "Table::matrix: the list of columns is empty, but must name at least one");
  std::vector<Tensor> columns;
  columns.reserve(keys.size());
  for (const auto& key : keys) columns.push_back(table.column(key));
  return at::stack(columns).t().contiguous();
}

}  // namespace

Table::Table(std::shared_ptr<const tables::Contents> contents) : contents_(std::move(contents)) {}

int64_t Table::rows() const { return std::ssize(contents_->grid.row_numbers()); }
int64_t Table::columns() const { return std::ssize(contents_->names); }
const std::vector<std::string>& Table::names() const { return contents_->names; }
const std::vector<int64_t>& Table::skipped_rows() const { return contents_->skipped_rows; }

Tensor Table::column(const ColumnKey& key) const { return ColumnView(*contents_, key).numbers(); }
Tensor Table::codes(const ColumnKey& key) const { return ColumnView(*contents_, key).codes(); }
std::vector<std::string> Table::categories(const ColumnKey& key) const {
  return ColumnView(*contents_, key).categories();
}

Tensor Table::matrix() const {
  std::vector<int64_t> indices(columns());
  std::iota(indices.begin(), indices.end(), 0);
  return stack_columns(*this, indices);
}
Tensor Table::matrix(std::initializer_list<ColumnKey> keys) const { return stack_columns(*this, keys); }
Tensor Table::matrix(const std::vector<std::string>& names) const { return stack_columns(*this, names); }

std::vector<std::string> Table::row_labels() const {
  if (!contents_->has_row_labels) return {};
  const auto cells = contents_->grid.cells(0);
  return {cells.begin(), cells.end()};
}

}  // namespace credence
