#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace credence::tables {

inline std::string_view trim(std::string_view cell, std::string_view padding = " \t") {
  // Quicker than find_first_not_of, which calls memchr for each character.
  const auto is_padding = [padding](char c) { return std::ranges::count(padding, c) > 0; };
  while (!cell.empty() && is_padding(cell.front())) cell.remove_prefix(1);
  while (!cell.empty() && is_padding(cell.back())) cell.remove_suffix(1);
  return cell;
}

inline bool is_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 9> kSpellings{"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"};
  return std::ranges::find(kSpellings, cell) != kSpellings.end();
}

/// The number that the whole cell spells, if any. The locale plays no part.
inline std::optional<double> parse_number(std::string_view cell, char decimal) {
  if (decimal == ',') {
    // Beside decimal commas, a point groups thousands.
    if (cell.find('.') != cell.npos) return std::nullopt;
    std::string pointed(cell);
    std::ranges::replace(pointed, ',', '.');
    return parse_number(pointed, '.');
  }
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error != std::errc() || end != cell.data() + cell.size()) return std::nullopt;
  return value;
}

/// With either decimal mark.
inline bool is_number(std::string_view cell) {
  return !is_missing(cell) && (parse_number(cell, '.') || parse_number(cell, ','));
}

inline bool is_text(std::string_view cell) { return !is_missing(cell) && !is_number(cell); }

}  // namespace credence::tables
