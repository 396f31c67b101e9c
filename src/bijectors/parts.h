#pragma once

#include <credence/bijectors/bijector.h>
#include <credence/core/error.h>

#include <algorithm>
#include <iterator>

// What the bijectors that are made of others have in common.
namespace credence::bijectors::parts {

inline std::string name(std::string_view whole, const std::vector<Bijector>& parts) {
  std::vector<std::string> names;
  names.reserve(parts.size());
  for (const Bijector& part : parts) names.push_back(part.name());
  return fmt::format("{}({})", whole, fmt::join(names, ", "));
}

inline std::vector<Tensor> parameters(const std::vector<Bijector>& parts) {
  std::vector<Tensor> all;
  for (const Bijector& part : parts) std::ranges::copy(part.parameters(), std::back_inserter(all));
  return all;
}

inline void require_of_vectors(std::string_view whole, const Bijector& part) {
  if (part.input_rank() <= 1 && part.output_rank() == part.input_rank()) return;
  refuse("{}: {} maps {} dimensions to {}; it must map numbers to numbers or vectors to vectors", whole, part.name(),
         part.input_rank(), part.output_rank());
}

}  // namespace credence::bijectors::parts
