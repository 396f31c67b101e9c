#pragma once

#include <credence/joint/values.h>
#include <credence/mcmc/kernel.h>

namespace credence::mcmc {

/// What one chain's steps reported, with a row for each kept draw.
class StatisticsLog {
 public:
  explicit StatisticsLog(int64_t draws) : draws_(draws) {}

  /// Of a step on the way to that draw.
  void add(int64_t draw, const Info& info);

  /// Of all chains, by name, as [chain, draw, ...].
  static Values gather(std::span<const StatisticsLog> chains);

 private:
  struct Column {
    std::string name;
    Statistic::Kind kind;
    bool operator==(const Column&) const = default;
  };

  int64_t draws_;
  std::vector<Column> columns_;
  std::vector<double> numbers_;  // [column, draw]
};

}  // namespace credence::mcmc
