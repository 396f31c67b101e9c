#pragma once

#include <credence/bijectors/bijector.h>

#include <ostream>

namespace credence::test {

/// A set of events, described without any bijector.
struct Space {
  /// The coordinates whose volume a log-determinant measures, of one event.
  Tensor (*coordinates)(const Tensor& event);
  /// Turns normal noise into points of the same shape, differentiably. Only domains need it.
  Tensor (*from_noise)(const Tensor& noise) = nullptr;
};

struct BijectorRow {
  std::string name;
  Bijector bijector;
  Tensor x;  // one event, and its image worked out separately
  Tensor y;
  Space domain;
  Space range;
  std::vector<Tensor> outside_range = {};
  std::vector<Tensor> outside_domain = {};
};

inline void PrintTo(const BijectorRow& row, std::ostream* stream) { *stream << row.name; }

std::vector<BijectorRow> bijector_table();

inline Tensor number(double value) { return Operand(value).tensor(); }
Tensor vec(const std::vector<double>& values);
/// A square matrix, row by row.
Tensor mat(const std::vector<double>& values);

}  // namespace credence::test
