#include <credence/core/error.h>
#include <credence/layers/sequential.h>

#include <cmath>

#include "save/cursor.h"

namespace credence::saving {
namespace {

constexpr int kMostFieldDepth = 24;
constexpr size_t kMostListed = 100'000;

void visit_cursor(Field::Cursor cursor, Field::Visit visit) {
  Field field(cursor);
  if (cursor.depth > kMostFieldDepth) field.give_up(fmt::format("it is nested more than {} deep", kMostFieldDepth));
  visit(field);
  if (!field.is_loading() || !cursor.in->is_object()) return;
  for (const auto& entry : cursor.in->items()) {
    if (!cursor.keys_read.contains(entry.key()))
      field.give_up("the option " + excerpt(entry.key()) + " is unknown; a newer program may have written it");
  }
}

const Json& expect_json(const Field& field, bool is_right, std::string_view wanted) {
  const Json& in = *field.cursor().in;
  if (!is_right) field.give_up(fmt::format("it is {}; it must be {}", excerpt(in), wanted));
  return in;
}

/// {key: name}, for what is stored elsewhere in the file.
std::string convey_reference(Field& field, const std::string& key, std::string name) {
  if (field.is_loading()) expect_json(field, field.cursor().in->contains(key), "a reference to a " + key);
  field(key, name);
  return name;
}

}  // namespace

void write_field(Writing& writing, Json& out, Field::Visit visit) {
  visit_cursor({.writing = &writing, .out = &out}, visit);
}

void read_field(Reading& reading, const Json& in, Field::Visit visit) {
  visit_cursor({.reading = &reading, .in = &in}, visit);
}

bool Field::is_loading() const { return cursor_.in != nullptr; }

void Field::give_up(std::string_view reason) const {
  throw Undescribable(fmt::format("{}{}{}", cursor_.where, cursor_.where.empty() ? "" : ": ", reason));
}

void Field::member(const std::string& key, Visit visit) {
  const std::string where = cursor_.where.empty() ? key : cursor_.where + "." + key;
  if (!is_loading())
    return visit_cursor({cursor_.writing, &(*cursor_.out)[key], nullptr, nullptr, where, cursor_.depth + 1}, visit);
  const Json& in = expect_json(*this, cursor_.in->is_object(), "an object");
  cursor_.keys_read.insert(key);
  if (in.contains(key)) visit_cursor({nullptr, nullptr, cursor_.reading, &in[key], where, cursor_.depth + 1}, visit);
}

void Field::element(size_t index, Visit visit) {
  visit_cursor(
      {cursor_.writing, is_loading() ? nullptr : &cursor_.out->at(index), cursor_.reading,
       is_loading() ? &cursor_.in->at(index) : nullptr, fmt::format("{}[{}]", cursor_.where, index), cursor_.depth + 1},
      visit);
}

size_t Field::list_size(size_t size) {
  if (is_loading()) size = expect_json(*this, cursor_.in->is_array(), "a list").size();
  if (size > kMostListed) give_up(fmt::format("it has {} entries; the most is {}", size, kMostListed));
  if (!is_loading()) *cursor_.out = Json::array_t(size);
  return size;
}

bool Field::is_present(bool has_value) { return is_loading() ? !cursor_.in->is_null() : has_value; }

size_t Field::one_of(const std::vector<std::string>& names, size_t chosen) {
  if (!is_loading() && chosen == names.size()) give_up("it is a function, or another choice that has no name");
  std::string name = is_loading() ? "" : names[chosen];
  convey(*this, name);
  const auto found = std::ranges::find(names, name);
  if (is_loading()) expect_json(*this, found != names.end(), fmt::format("one of {}", names));
  return found - names.begin();
}

void convey(Field& field, bool& value) {
  const Field::Cursor& at = field.cursor();
  if (!field.is_loading()) *at.out = value;
  if (field.is_loading()) value = expect_json(field, at.in->is_boolean(), "true or false").get<bool>();
}

void convey(Field& field, int64_t& value) {
  const Field::Cursor& at = field.cursor();
  if (!field.is_loading()) *at.out = value;
  if (field.is_loading()) value = as_integer(*at.in, at.where);
}

void convey(Field& field, std::string& value) {
  const Field::Cursor& at = field.cursor();
  if (!field.is_loading()) *at.out = value;
  if (field.is_loading()) value = expect_json(field, at.in->is_string(), "a string").get<std::string>();
}

// JSON has no numbers for infinity and NaN.
void convey(Field& field, double& value) {
  const Field::Cursor& at = field.cursor();
  if (!field.is_loading()) {
    *at.out = std::isfinite(value) ? Json(value) : Json(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
  } else if (*at.in == "nan" || *at.in == "inf" || *at.in == "-inf") {
    value = std::stod(at.in->get<std::string>());
  } else {
    value = expect_json(field, at.in->is_number(), "a number").get<double>();
  }
}

void convey(Field& field, Tensor& value) {
  const Field::Cursor& at = field.cursor();
  if (!field.is_present(value.defined())) {
    value.reset();
  } else if (field.is_loading()) {
    value = at.reading->constant(convey_reference(field, "tensor", ""));
  } else {
    const std::string name = fmt::format("constants/{}", at.writing->constants.size());
    at.writing->constants[convey_reference(field, "tensor", name)] = value;
  }
}

void convey(Field& field, Operand& value) {
  if (field.is_loading() ? !field.cursor().in->is_object() : value.is_number()) {
    double number = value.number().value_or(0);
    convey(field, number);
    value = number;
  } else {
    Tensor tensor = value.tensor();
    convey(field, tensor);
    value = tensor;
  }
}

void convey(Field& field, ModulePointer& value) {
  const Field::Cursor& at = field.cursor();
  if (!field.is_present(value != nullptr)) {
    value.reset();
  } else if (field.is_loading()) {
    value = at.reading->module(convey_reference(field, "module", ""));
  } else {
    const auto path = at.writing->paths.find(value.get());
    if (path == at.writing->paths.end()) field.give_up("it is a module that has not been registered in the model");
    convey_reference(field, "module", path->second);
  }
}

void convey(Field& field, Stage& value) {
  ModulePointer module = value.module();
  bool is_vouched_for = value.is_vouched_for();
  convey(field, module);
  if (module == nullptr) field.give_up("it is null; it must be a layer");
  if (field.is_loading() || is_vouched_for) field("pure", is_vouched_for);
  if (!field.is_loading()) return;
  const Kind* kind = find_kind(*module);
  if (kind == nullptr || kind->as_stage == nullptr) field.give_up("a " + type_name(*module) + " is not a layer");
  const Stage stage = kind->as_stage(module);
  value = is_vouched_for ? Stage(pure(stage)) : stage;
}

Stage blank(std::type_identity<Stage> /*type*/) { return std::shared_ptr<SequentialImpl>(); }

}  // namespace credence::saving
