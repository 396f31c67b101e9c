#pragma once

#include <arrow/result.h>
#include <credence/core/error.h>

#include <utility>

namespace credence::tables {

inline void check(const arrow::Status& status) {
  if (!status.ok()) refuse("{}", status.message());
}

template <class T>
T value_of(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace credence::tables
