#pragma once

#include <credence/core/operand.h>

#include <functional>
#include <string>
#include <string_view>

namespace credence {

/// Tensors by name, in the order in which they were added. Plain numbers become float64 tensors.
class Values {
 public:
  using Entry = std::pair<std::string, Tensor>;

  Values() = default;
  Values(std::initializer_list<std::pair<std::string, Operand>> entries);

  /// Refuses a name that is not there, listing those that are.
  const Tensor& operator[](std::string_view name) const;
  /// Null if it is not there.
  [[nodiscard]] const Tensor* find(std::string_view name) const;
  [[nodiscard]] bool contains(std::string_view name) const { return find(name) != nullptr; }
  /// Adds or replaces.
  Values& set(std::string_view name, const Operand& value);

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] std::vector<Tensor> tensors() const;
  [[nodiscard]] Values map(const std::function<Tensor(const Tensor&)>& function) const;

  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }
  [[nodiscard]] size_t size() const { return entries_.size(); }
  [[nodiscard]] bool empty() const { return entries_.empty(); }

 private:
  std::vector<Entry> entries_;
};

}  // namespace credence
