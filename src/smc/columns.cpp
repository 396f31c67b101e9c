#include "smc/columns.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

namespace credence::particles {
namespace {

/// [d, n]. `finish` may change each winsorized column.
Tensor map_winsorized(const Tensor& table, const std::function<void(std::span<double>)>& finish) {
  const int64_t count = table.size(0);
  const auto values = table.accessor<double, 2>();
  Tensor columns = at::empty({table.size(1), count}, at::kDouble);
  at::parallel_for(0, table.size(1), 1 + (4096 / count), [&](int64_t begin, int64_t end) {
    std::vector<double> extremes(1 + (count / 200));
    for (int64_t j = begin; j < end; ++j) {
      const std::span column(columns.data_ptr<double>() + (j * count), count);
      for (int64_t i = 0; i < count; ++i) column[i] = values[i][j];
      const auto edge = [&](auto order) {
        return *(std::partial_sort_copy(column.begin(), column.end(), extremes.begin(), extremes.end(), order) - 1);
      };
      const double low = edge(std::less());
      const double high = edge(std::greater());
      for (double& value : column) value = std::min(std::max(value, low), high);
      if (finish) finish(column);
    }
  });
  return columns;
}

}  // namespace

Tensor winsorized(const Tensor& table) { return map_winsorized(table, nullptr).t(); }

Tensor unit_columns(const Tensor& table) {
  return map_winsorized(table, [](std::span<double> column) {
    // Less its first value, a constant column is exactly zero.
    const double first = column.front();
    double sum = 0;
    double squares = 0;
    for (const double value : column) {
      sum += value - first;
      squares += (value - first) * (value - first);
    }
    const double mean = sum / static_cast<double>(column.size());
    const double scale = 1 / std::sqrt(squares - (sum * mean));
    if (!std::isnormal(scale)) {
      std::ranges::fill(column, 0);
      return;
    }
    for (double& value : column) value = (value - first - mean) * scale;
  });
}

Tensor correlations(const Tensor& a, const Tensor& b) { return (a * b).sum(1); }

}  // namespace credence::particles
