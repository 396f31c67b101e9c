#include <credence/core/error.h>
#include <credence/joint/values.h>

#include <algorithm>

namespace credence {

Values::Values(std::initializer_list<std::pair<std::string, Operand>> entries) {
  for (const auto& [name, value] : entries) {
    require(!contains(name), "Values: \"{}\" is given twice", name);
    set(name, value);
  }
}

const Tensor& Values::operator[](std::string_view name) const {
  const Tensor* found = find(name);
  if (found == nullptr) refuse("there is no variable \"{}\"; there are {}", name, names());
  return *found;
}

const Tensor* Values::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found == entries_.end() ? nullptr : &found->second;
}

Values& Values::set(std::string_view name, const Operand& value) {
  Tensor tensor = value.tensor();
  require(tensor.defined(), "Values: \"{}\" is an undefined tensor", name);
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  (found == entries_.end() ? entries_.emplace_back(name, Tensor()) : *found).second = std::move(tensor);
  return *this;
}

std::vector<std::string> Values::names() const {
  std::vector<std::string> result(size());
  std::ranges::transform(entries_, result.begin(), &Entry::first);
  return result;
}

std::vector<Tensor> Values::tensors() const {
  std::vector<Tensor> result(size());
  std::ranges::transform(entries_, result.begin(), &Entry::second);
  return result;
}

Values Values::map(const std::function<Tensor(const Tensor&)>& function) const {
  Values result = *this;
  for (Entry& entry : result.entries_) entry.second = function(entry.second);
  return result;
}

}  // namespace credence
