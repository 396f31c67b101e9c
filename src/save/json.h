#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace credence::saving {

using Json = nlohmann::json;

/// Parses text from a file, with caps on its depth and its number of values. `what` names it in errors.
Json parse_json(std::string_view text, std::string_view what);

/// The start of a value, for a message.
std::string excerpt(const Json& value);

/// Refuses, naming `what`, anything but a whole number that fits.
int64_t as_integer(const Json& value, std::string_view what);

/// Refuses, naming `what`, unless `object` has this member, of this type.
const Json& member(const Json& object, std::string_view key, Json::value_t type, std::string_view what);

}  // namespace credence::saving
