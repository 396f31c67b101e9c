#pragma once

#include <credence/core/tensor.h>

#include <map>
#include <string>

namespace credence {

/// The state of a fit between two steps, by name. The model's tensors are under "model/".
using Snapshot = std::map<std::string, Tensor>;

/// Carries values into a snapshot, or back out of it. The same calls of keep() serve both directions. A value that is
/// missing or of another type throws std::invalid_argument.
class FitArchive {
 public:
  /// Tensors are not copied, so the snapshot holds until the next step.
  static FitArchive saving(Snapshot& snapshot) { return {snapshot, &snapshot}; }
  static FitArchive restoring(const Snapshot& snapshot) { return {snapshot, nullptr}; }

  [[nodiscard]] bool is_restoring() const { return target_ == nullptr; }
  [[nodiscard]] bool has(const std::string& name) const { return source_->contains(prefix_ + name); }
  /// The names under `name`/. Tensors that are undefined before they are restored come back on `device`.
  [[nodiscard]] FitArchive section(const std::string& name, std::optional<at::Device> device = {}) const;

  /// It may be undefined. It comes back as a new tensor.
  void keep(const std::string& name, Tensor& value) const;
  /// It comes back into the same memory, so its shape and dtype must not have changed.
  void keep_in_place(const std::string& name, const Tensor& value) const;
  void keep(const std::string& name, at::Generator& value) const;
  void keep(const std::string& name, std::string& value) const;
  void keep(const std::string& name, std::vector<double>& value) const;

  template <class Number>
    requires std::is_arithmetic_v<Number>
  void keep(const std::string& name, Number& value) const {
    using Wide = std::conditional_t<std::is_floating_point_v<Number>, double, int64_t>;
    auto wide = static_cast<Wide>(value);
    keep_number(name, &wide, c10::CppTypeToScalarType<Wide>::value);
    value = static_cast<Number>(wide);
  }

  template <class T>
  void keep(const std::string& name, std::optional<T>& value) const {
    if (is_restoring()) value = has(name) || has(name + "/size") ? std::optional<T>(std::in_place) : std::nullopt;
    if (value) keep(name, *value);
  }

  /// A vector or deque of any of these.
  template <class Sequence>
    requires requires(Sequence all) { all.resize(0); }
  void keep(const std::string& name, Sequence& all) const {
    const FitArchive items = section(name);
    all.resize(items.keep_size(all.size()));
    for (size_t i = 0; i < all.size(); ++i) items.keep(std::to_string(i), all[i]);
  }

  /// For what must not change between saving and restoring. The error shows the first line that differs.
  void expect(const std::string& name, const std::string& value) const;

 private:
  FitArchive(const Snapshot& source, Snapshot* target) : source_(&source), target_(target) {}

  void put(const std::string& name, const Tensor& value) const;
  [[nodiscard]] Tensor get(const std::string& name, at::ScalarType dtype) const;
  void keep_number(const std::string& name, void* value, at::ScalarType dtype) const;
  [[nodiscard]] size_t keep_size(size_t size) const;

  const Snapshot* source_;
  Snapshot* target_;
  std::string prefix_;
  at::Device device_ = at::kCPU;
};

}  // namespace credence
