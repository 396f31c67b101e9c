#pragma once

#include <credence/core/tensor.h>

#include <functional>
#include <initializer_list>

namespace credence {

/// A model's inputs or targets: one tensor, or several as {a, b}, each with the rows first. An undefined tensor on its
/// own stands for none.
struct TensorGroup : std::vector<Tensor> {
  TensorGroup() = default;
  TensorGroup(const Tensor& tensor) {
    if (tensor.defined()) push_back(tensor);
  }
  TensorGroup(std::initializer_list<Tensor> tensors) : vector(tensors) {
    if (size() == 1 && !front().defined()) clear();
  }
  TensorGroup(std::vector<Tensor> tensors) : vector(std::move(tensors)) {}

  [[nodiscard]] int64_t rows() const { return front().size(0); }

  template <class Function>
  [[nodiscard]] TensorGroup map(const Function& function) const {
    TensorGroup mapped;
    for (const Tensor& tensor : *this) mapped.push_back(std::invoke(function, tensor));
    return mapped;
  }
  [[nodiscard]] TensorGroup narrow(int64_t start, int64_t length) const {
    return map([&](const Tensor& tensor) { return tensor.narrow(0, start, length); });
  }
  [[nodiscard]] TensorGroup select(const Tensor& rows) const {
    return map([&](const Tensor& tensor) { return tensor.index_select(0, rows.to(tensor.device())); });
  }
};

}  // namespace credence
