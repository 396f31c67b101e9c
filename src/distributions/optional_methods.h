#pragma once

#include <functional>
#include <optional>
#include <stdexcept>

namespace credence::dist {

/// The result of a distribution's method, or nothing if its family lacks that method and so refuses it.
template <class... Call>
auto if_family_has(const Call&... call) -> std::optional<decltype(std::invoke(call...))> {
  try {
    return std::invoke(call...);
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

}  // namespace credence::dist
