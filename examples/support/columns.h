#pragma once

#include <credence/core/error.h>
#include <credence/tables/table.h>

#include <algorithm>

#include "support/example.h"

namespace credence::examples {

/// The index of the column that a flag gives. A name comes before an index, so a column called "2" is found.
inline int64_t named_column(const Table& table, const Arguments& arguments, const std::string& flag) {
  const std::string& key = arguments.flags.at(flag);
  const auto& names = table.names();
  const auto count = std::ranges::count(names, key);
  require(count < 2, "{} is {:?}, but {} columns have that name; give an index", flag, key, count);
  if (count == 1) return std::ranges::find(names, key) - names.begin();
  const int64_t columns = table.columns();
  if (const auto index = whole_number(key); index && -columns <= *index && *index < columns)
    return (*index + columns) % columns;
  refuse("{} is {:?}, but must be an index from {} to {}, or one of {}", flag, key, -columns, columns - 1, names);
}

}  // namespace credence::examples
