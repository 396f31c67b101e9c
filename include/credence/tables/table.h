#pragma once

#include <credence/core/tensor.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace credence {

namespace tables {
struct Contents;
}

/// A column's name, or its index: 0 is the first and -1 the last.
using ColumnKey = std::variant<int64_t, std::string>;

/// The result of `read_table`: an immutable handle, cheap to copy. Cells are converted when their column is asked
/// for, so text or gaps in other columns do no harm.
class Table {
 public:
  explicit Table(std::shared_ptr<const tables::Contents> contents);

  int64_t rows() const;
  int64_t columns() const;

  /// A column without a name is called by its index: "0", "1" and so on.
  const std::vector<std::string>& names() const;

  /// float64, [rows]. Refuses text, and missing cells unless `allow_missing` was set.
  Tensor column(const ColumnKey& key) const;

  /// float64, [rows, k]: every column, or the given ones in the given order.
  Tensor matrix() const;
  Tensor matrix(std::initializer_list<ColumnKey> keys) const;
  Tensor matrix(const std::vector<std::string>& names) const;

  /// The distinct cells of a column, in byte order, without the missing ones.
  std::vector<std::string> categories(const ColumnKey& key) const;

  /// int64, [rows]: each cell's position in `categories`. A missing cell, where allowed, is -1.
  Tensor codes(const ColumnKey& key) const;

  /// The unnamed index column that R and pandas write, or nothing. It is not one of the columns.
  std::vector<std::string> row_labels() const;

  /// The rows of the file, counted from 1, that are neither header nor data: titles, comments and blank rows.
  const std::vector<int64_t>& skipped_rows() const;

 private:
  std::shared_ptr<const tables::Contents> contents_;
};

}  // namespace credence
