#pragma once

#include <c10/util/FunctionRef.h>
#include <credence/layers/stage.h>
#include <credence/parameters/shared.h>

#include <algorithm>

namespace credence::saving {

/// A place in a file's architecture. One description serves both ways: field("units", options.units()) writes that
/// option when saving, and sets it when loading. An option that a file lacks keeps its value.
class Field {
 public:
  struct Cursor;
  using Visit = c10::function_ref<void(Field&)>;

  explicit Field(Cursor& cursor) : cursor_(cursor) {}

  /// `value` is of any type that has a convey().
  template <class T>
  void operator()(const std::string& key, T& value) {
    member(key, [&](Field& inner) { convey(inner, value); });
  }
  /// An enumeration, by the names of its values.
  template <class T>
  void choice(const std::string& key, T& value, const std::vector<std::pair<std::string, T>>& names) {
    member(key, [&](Field& inner) {
      std::vector<std::string> all;
      size_t chosen = names.size();
      for (const auto& [name, each] : names) {
        if (rank_of(each) == rank_of(value)) chosen = all.size();
        all.push_back(name);
      }
      value = names[inner.one_of(all, chosen)].second;
    });
  }

  [[nodiscard]] bool is_loading() const;
  /// Refuses what is being loaded. In saving, the module's weights are still written, and `load` gives the reason.
  [[noreturn]] void give_up(std::string_view reason) const;

  // What the convey() functions are made of. Each gives back its argument when saving, and the file's when loading.
  void member(const std::string& key, Visit visit);
  void element(size_t index, Visit visit);
  size_t list_size(size_t size);
  bool is_present(bool has_value);
  size_t one_of(const std::vector<std::string>& names, size_t chosen);
  [[nodiscard]] Cursor& cursor() const { return cursor_; }

 private:
  template <class T>
  static size_t rank_of(const T& value) {
    if constexpr (requires { value.index(); }) {
      return value.index();  // LibTorch's enumerations are variants
    } else {
      return static_cast<size_t>(value);
    }
  }

  Cursor& cursor_;
};

void convey(Field& field, bool& value);
void convey(Field& field, int64_t& value);
void convey(Field& field, double& value);
void convey(Field& field, std::string& value);
/// It may be undefined.
void convey(Field& field, Tensor& value);
void convey(Field& field, Operand& value);
void convey(Field& field, Distribution& value);
void convey(Field& field, Bijector& value);
// A module must be one of the model's. It may be null, and ties are kept.
void convey(Field& field, Stage& value);
void convey(Field& field, std::shared_ptr<torch::nn::Module>& value);

/// Something to load into, for types without a default.
Distribution blank(std::type_identity<Distribution> type);
Bijector blank(std::type_identity<Bijector> type);
Stage blank(std::type_identity<Stage> type);
template <class T>
T blank(std::type_identity<T> /*type*/) {
  return T();
}

template <std::derived_from<Part> T>
void convey(Field& field, std::shared_ptr<T>& value) {
  auto module = std::dynamic_pointer_cast<torch::nn::Module>(value);
  convey(field, module);
  value = std::dynamic_pointer_cast<T>(module);
  if (module != nullptr && value == nullptr) field.give_up("a " + type_name(*module) + " cannot stand here");
}

template <class T>
void convey(Field& field, std::optional<T>& value) {
  if (!field.is_present(value.has_value())) return value.reset();
  if (!value) value.emplace(blank(std::type_identity<T>()));
  convey(field, *value);
}

template <class T>
void convey(Field& field, std::vector<T>& values) {
  const size_t size = field.list_size(values.size());
  if (field.is_loading()) values.assign(size, blank(std::type_identity<T>()));
  for (size_t i = 0; i < size; ++i) field.element(i, [&](Field& inner) { convey(inner, values[i]); });
}

}  // namespace credence::saving
