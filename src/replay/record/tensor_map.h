#pragma once

#include <unordered_map>

#include "replay/checkpoint.h"
#include "replay/graph/graph.h"

namespace credence::replay {

/// A tensor of the caller's, as it was when a recording saw it.
class Watch {
 public:
  explicit Watch(Tensor tensor);
  [[nodiscard]] const Tensor& tensor() const { return tensor_; }
  [[nodiscard]] bool is_unchanged() const;
  /// Whether it came from from_blob() without a deleter and nothing else holds it now, so that its memory may be gone.
  [[nodiscard]] bool may_dangle() const {
    return tensor_.use_count() == 1 && tensor_.storage().data_ptr().get_context() == nullptr;
  }

 private:
  Tensor tensor_;
  const void* data_;
  Dims sizes_;
  Dims strides_;
  bool requires_grad_;
};

/// Knows which buffer of a graph holds the present contents of each tensor. Tensors are told apart by storage, so
/// views and aliases need no nodes. The buffer of a boolean or int64 tensor may hold its values as reals.
class TensorMap {
 public:
  explicit TensorMap(Graph& graph) : graph_(graph) {}

  /// Notes an argument, before the operation runs. Unknown storage is the caller's. Gives false if the storage is
  /// known under another dtype.
  [[nodiscard]] bool meet(const Tensor& tensor);
  /// Notes a result, which is none of the caller's tensors even if it is a view of one.
  void made(const Tensor& tensor);
  /// Notes fresh storage that no operation has written. If it is then read, it was filled through a pointer.
  void reserve(const Tensor& tensor);
  /// Keeps what unwritten storage holds now as a constant.
  void capture_if_unwritten(const Tensor& tensor);

  [[nodiscard]] bool knows(const Tensor& tensor) const;
  [[nodiscard]] bool is_external(const Tensor& tensor) const;
  [[nodiscard]] bool has_outgrown(const Tensor& tensor) const;
  /// All of the storage of one of the caller's tensors.
  [[nodiscard]] const Tensor& external_memory(const Tensor& tensor) const;

  View read(const Tensor& tensor);
  /// Like read(), from a buffer of the tensor's own dtype.
  View read_exact(const Tensor& tensor);
  /// A view through which a node may change the tensor in place.
  View modify(const Tensor& tensor);
  /// A view through which a node must write all of the tensor, as `dtype` if there is a choice.
  View overwrite(const Tensor& tensor, at::ScalarType dtype);

  std::vector<Watch> take_watches() { return std::move(watches_); }

 private:
  static constexpr int kUnwritten = -1;

  // Weak references keep addresses from being reused without keeping the data.
  struct Binding {
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;
    at::ScalarType dtype;
    int buffer;
  };
  using WeakTensor = c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;

  void bind(const Tensor& tensor, int buffer);
  [[nodiscard]] int buffer_of(const Tensor& tensor) const;
  /// Copies a tensor's whole buffer into a new one of the tensor's dtype.
  int duplicate(const Tensor& tensor, Role role);

  Graph& graph_;
  std::unordered_map<const c10::StorageImpl*, Binding> bindings_;
  std::unordered_map<const c10::TensorImpl*, WeakTensor> seen_;
  std::vector<Watch> watches_;
};

/// A plain number that ATen wrapped in a tensor on its way to a kernel.
inline bool is_number(const Tensor& tensor) { return tensor.unsafeGetTensorImpl()->is_wrapped_number(); }

/// A flat alias of all of it. Autograd must not be looking.
Tensor whole_storage(const Tensor& tensor);

/// Whether the tensor has each element of its storage exactly once.
bool covers_storage(const Tensor& tensor);

}  // namespace credence::replay
