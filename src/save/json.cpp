#include "save/json.h"

#include <credence/core/error.h>

namespace credence::saving {

Json parse_json(std::string_view text, std::string_view what) {
  // Parsed values take many times the memory of their text, and copying or printing them recurses.
  constexpr int64_t kMostDepth = 128;
  constexpr int64_t kMostValues = 1'000'000;
  int64_t depth = 0;
  int64_t values = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    require(c != '\0', "{} is not valid JSON: it has a zero byte", what);  // the parser would stop there
    if (c == '"') is_quoted = !is_quoted;
    if (c == '\\') ++i;
    if (is_quoted) continue;
    const bool opens = c == '[' || c == '{';
    depth += static_cast<int>(opens) - static_cast<int>(c == ']' || c == '}');
    values += static_cast<int>(opens || c == ',');
    require(depth <= kMostDepth, "{} is nested more than {} deep", what, kMostDepth);
    require(values <= kMostValues, "{} has more than {} values", what, kMostValues);
  }
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    refuse("{} is not valid JSON: {}", what, std::string_view(error.what()).substr(0, 200));
  }
}

std::string excerpt(const Json& value) {
  const std::string text = value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  return text.size() <= 60 ? text : text.substr(0, 57) + "...";
}

int64_t as_integer(const Json& value, std::string_view what) {
  if (!value.is_number_integer() || (value.is_number_unsigned() && !std::in_range<int64_t>(value.get<uint64_t>())))
    refuse("{} is {}; it must be a whole number below 2^63", what, excerpt(value));
  return value.get<int64_t>();
}

const Json& member(const Json& object, std::string_view key, Json::value_t type, std::string_view what) {
  const auto found = object.find(key);
  require(found != object.end(), "{} has no \"{}\"", what, key);
  if (found->type() != type)
    refuse("\"{}\" of {} is {}; it must be of type {}", key, what, excerpt(*found), Json(type).type_name());
  return *found;
}

}  // namespace credence::saving
