#include "mcmc/statistics.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>

namespace credence::mcmc {

void StatisticsLog::add(int64_t draw, const Info& info) {
  if (columns_.empty()) {
    for (const Statistic& statistic : info) columns_.push_back({std::string(statistic.name), statistic.kind});
    numbers_.resize(columns_.size() * draws_);
  }
  if (info.size() != columns_.size())
    refuse("run_chains: a step gave {} statistics, but the first gave {}", info.size() - 1, columns_.size() - 1);
  double* number = numbers_.data() + draw;
  for (const Statistic& statistic : info) {
    const bool is_summed = statistic.kind == Statistic::Kind::kCount || statistic.kind == Statistic::Kind::kFlag;
    *number = statistic.value + (is_summed ? *number : 0);
    number += draws_;
  }
}

Values StatisticsLog::gather(std::span<const StatisticsLog> chains) {
  const std::vector<Column>& columns = chains.front().columns_;
  const int64_t draws = chains.front().draws_;
  for (const StatisticsLog& chain : chains)
    require(chain.columns_ == columns, "run_chains: the chains gave different statistics, but must give the same");

  Values all;
  for (int64_t index = 0; index < std::ssize(columns); ++index) {
    Tensor column = at::empty({std::ssize(chains), draws}, at::kDouble);
    double* row = column.mutable_data_ptr<double>();
    for (const StatisticsLog& chain : chains) row = std::copy_n(chain.numbers_.data() + index * draws, draws, row);

    const auto& [name, kind] = columns[index];
    const Tensor* earlier = all.find(name);
    if (kind == Statistic::Kind::kElement) {
      all.set(name, earlier ? at::cat({*earlier, column.unsqueeze(2)}, 2) : column.unsqueeze(2));
    } else if (kind == Statistic::Kind::kCount || kind == Statistic::Kind::kFlag) {
      column = column.to(kind == Statistic::Kind::kFlag ? at::kBool : at::kLong);
      all.set(name, earlier ? *earlier + column : column);
    } else {
      std::string unique = name;
      for (int copy = 1; all.contains(unique); ++copy) unique = fmt::format("{}_{}", name, copy);
      all.set(unique, kind == Statistic::Kind::kWhole ? column.to(at::kLong) : column);
    }
  }
  return all;
}

}  // namespace credence::mcmc
