#include "catalogue/families.h"

#include <ATen/ATen.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

namespace credence::test {
namespace {

Tensor from_json(const nlohmann::json& value) {
  if (!value.is_array())
    return at::scalar_tensor(value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>(),
                             at::kDouble);
  std::vector<Tensor> parts;
  for (const auto& element : value) parts.push_back(from_json(element));
  return at::stack(parts);
}

}  // namespace

std::vector<FamilyRow> family_table() {
  std::vector<FamilyRow> table;
  for (const auto& part : {continuous_families(), discrete_families(), multivariate_families(), combined_families()}) {
    table.insert(table.end(), part.begin(), part.end());
  }
  return table;
}

std::vector<ReferenceCase> reference_cases(const std::string& name) {
  static const auto kEntries = [] {
    std::multimap<std::string, nlohmann::json> entries;
    // Sorted, since the order decides which cases come first when a family has some in two files.
    const std::set<std::filesystem::directory_entry> files(
        std::filesystem::directory_iterator("tests/catalogue/reference"), std::filesystem::directory_iterator{});
    for (const auto& file : files) {
      if (file.path().extension() != ".json") continue;
      for (const auto& entry : nlohmann::json::parse(std::ifstream(file.path()))) entries.emplace(entry["name"], entry);
    }
    return entries;
  }();
  std::vector<ReferenceCase> cases;
  for (auto [entry, end] = kEntries.equal_range(name); entry != end; ++entry) {
    ReferenceCase& own = cases.emplace_back();
    for (const auto& parameter : entry->second["parameters"]) own.parameters.push_back(from_json(parameter));
    for (const auto& [key, value] : entry->second.items()) {
      if (key != "name" && key != "parameters") own.values[key] = from_json(value);
    }
  }
  return cases;
}

}  // namespace credence::test
