#pragma once

#include <credence/save/field.h>

#include <array>
#include <tuple>
#include <typeindex>

namespace credence::saving {

/// The distributions or the bijectors that a file can hold: {"type": name, argument: value, ...}. Each is made again
/// from its constructor's arguments. The names are the file format; never change or reuse one.
template <class Handle, class Base>
class ValueTable {
 public:
  /// For a T whose parameters() are its arguments.
  template <class T, class... Keys>
  void plain(const char* name, Keys... keys) {
    add<T>(name, {keys...},
           [](const T& value) { return leading(value.parameters(), std::index_sequence_for<Keys...>()); });
  }

  /// get(value) gives the arguments as a tuple.
  template <class T, class Get>
  void add(const char* name, const std::vector<const char*>& keys, Get get) {
    add<T>(name, keys, get, [](const auto&... arguments) { return T(arguments...); });
  }

  template <class T, class Get, class Make>
  void add(const char* name, const std::vector<const char*>& keys, Get get, Make make) {
    using Arguments = std::invoke_result_t<Get, const T&>;
    rows_.push_back({name, typeid(T),
                     [=](Field& field, const Base& value) {
                       Arguments arguments = get(static_cast<const T&>(value));
                       convey_all(field, keys, arguments);
                     },
                     [=](Field& field) -> Handle {
                       Arguments arguments = blanks(std::type_identity<Arguments>());
                       convey_all(field, keys, arguments);
                       return std::apply(make, arguments);
                     }});
  }

  void write(Field& field, const Base& value) const {
    const auto row = std::ranges::find(rows_, std::type_index(typeid(value)), &Row::type);
    if (row == rows_.end()) field.give_up(value.name() + " runs a function, or is not built in");
    for (const Tensor& parameter : value.parameters()) {
      if (parameter.requires_grad()) field.give_up(value.name() + " has a parameter that is trained");
    }
    std::string name = row->name;
    field("type", name);
    row->write(field, value);
  }

  [[nodiscard]] Handle read(Field& field) const {
    std::string name;
    field("type", name);
    const auto row = std::ranges::find(rows_, name, &Row::name);
    if (row == rows_.end()) field.give_up("the type \"" + name.substr(0, 100) + "\" is unknown");
    return row->read(field);
  }

 private:
  struct Row {
    std::string name;
    std::type_index type;
    std::function<void(Field&, const Base&)> write;
    std::function<Handle(Field&)> read;
  };

  template <size_t... kIndex>
  static auto leading([[maybe_unused]] const std::vector<Tensor>& tensors, std::index_sequence<kIndex...> /*indices*/) {
    return std::make_tuple(tensors.at(kIndex)...);
  }

  template <class... Arguments>
  static std::tuple<Arguments...> blanks(std::type_identity<std::tuple<Arguments...>> /*type*/) {
    return {blank(std::type_identity<Arguments>())...};
  }

  /// Unlike a module's options, arguments have no defaults.
  template <class T>
  static void convey_argument(Field& field, const char* key, T& argument) {
    bool is_given = false;
    field.member(key, [&](Field& inner) {
      is_given = inner.is_present(true);
      convey(inner, argument);
    });
    if (!is_given) field.give_up(std::string(key) + " is missing");
  }

  template <class... Arguments>
  static void convey_all(Field& field, const std::vector<const char*>& keys, std::tuple<Arguments...>& arguments) {
    [[maybe_unused]] size_t index = 0;
    std::apply([&](auto&... each) { (convey_argument(field, keys[index++], each), ...); }, arguments);
  }

  std::vector<Row> rows_;
};

}  // namespace credence::saving
