#include "replay/record/tensor_map.h"

#include <ATen/ATen.h>

namespace credence::replay {
namespace {

const c10::StorageImpl* storage_of(const Tensor& tensor) { return tensor.storage().unsafeGetStorageImpl(); }

int64_t storage_size(const Tensor& tensor) {
  return static_cast<int64_t>(tensor.storage().nbytes() / tensor.itemsize());
}

View window(int buffer, const Tensor& tensor) {
  const View view{buffer, tensor.storage_offset(), Dims(tensor.sizes()), Dims(tensor.strides())};
  return view.expand(view.sizes);  // clears the strides of dimensions of size 1
}

/// const_data_ptr(), without the checks that take a small step longer than several of its kernels.
[[gnu::always_inline]] inline const void* start_of(const c10::TensorImpl& impl) {
  return static_cast<const char*>(impl.unsafe_storage().data()) + (impl.storage_offset() * impl.dtype().itemsize());
}

}  // namespace

Tensor whole_storage(const Tensor& tensor) { return tensor.as_strided({storage_size(tensor)}, {1}, 0); }

bool covers_storage(const Tensor& tensor) {
  return tensor.is_non_overlapping_and_dense() && tensor.numel() == storage_size(tensor);
}

Watch::Watch(Tensor tensor)
    : tensor_(std::move(tensor)),
      data_(start_of(*tensor_.unsafeGetTensorImpl())),
      sizes_(tensor_.sizes()),
      strides_(tensor_.strides()),
      requires_grad_(tensor_.requires_grad()) {}

[[gnu::flatten]] bool Watch::is_unchanged() const {
  const c10::TensorImpl& impl = *tensor_.unsafeGetTensorImpl();
  const at::IntArrayRef sizes = impl.sizes();
  const at::IntArrayRef strides = impl.strides();
  if (sizes.size() != sizes_.size()) return false;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] != sizes_[i] || strides[i] != strides_[i]) return false;
  }
  return start_of(impl) == data_ && impl.requires_grad() == requires_grad_;
}

void TensorMap::bind(const Tensor& tensor, int buffer) {
  bindings_.insert_or_assign(storage_of(tensor),
                             Binding{tensor.storage().getWeakStorageImpl(), tensor.scalar_type(), buffer});
}

int TensorMap::buffer_of(const Tensor& tensor) const { return bindings_.at(storage_of(tensor)).buffer; }

bool TensorMap::knows(const Tensor& tensor) const { return bindings_.contains(storage_of(tensor)); }

bool TensorMap::is_external(const Tensor& tensor) const {
  return knows(tensor) && buffer_of(tensor) != kUnwritten && graph_.buffers[buffer_of(tensor)].role == Role::kExternal;
}

bool TensorMap::has_outgrown(const Tensor& tensor) const {
  return knows(tensor) && buffer_of(tensor) != kUnwritten &&
         graph_.buffers[buffer_of(tensor)].numel < storage_size(tensor);
}

const Tensor& TensorMap::external_memory(const Tensor& tensor) const {
  return graph_.buffers[buffer_of(tensor)].memory;
}

bool TensorMap::meet(const Tensor& tensor) {
  if (!knows(tensor)) {
    bind(tensor, graph_.add({Role::kExternal, tensor.scalar_type(), storage_size(tensor), whole_storage(tensor)}));
  }
  if (is_external(tensor) && !seen_.contains(tensor.unsafeGetTensorImpl())) {
    made(tensor);
    watches_.emplace_back(tensor);
  }
  return bindings_.at(storage_of(tensor)).dtype == tensor.scalar_type();
}

void TensorMap::made(const Tensor& tensor) {
  seen_.try_emplace(tensor.unsafeGetTensorImpl(), tensor.getIntrusivePtr());
}

void TensorMap::reserve(const Tensor& tensor) { bind(tensor, kUnwritten); }

void TensorMap::capture_if_unwritten(const Tensor& tensor) {
  if (buffer_of(tensor) == kUnwritten) bind(tensor, graph_.constant(whole_storage(tensor).clone()).buffer);
}

View TensorMap::read(const Tensor& tensor) { return window(buffer_of(tensor), tensor); }

int TensorMap::duplicate(const Tensor& tensor, Role role) {
  const int buffer = buffer_of(tensor);
  const int64_t size = graph_.buffers[buffer].numel;
  const View copy = graph_.allocate(tensor.scalar_type(), {size}, role);
  graph_.copy(copy, {buffer, 0, {size}, {1}});
  return copy.buffer;
}

View TensorMap::read_exact(const Tensor& tensor) {
  const View view = read(tensor);
  return graph_.of(view).dtype == tensor.scalar_type() ? view : window(duplicate(tensor, Role::kValue), tensor);
}

View TensorMap::modify(const Tensor& tensor) {
  if (!knows(tensor) || buffer_of(tensor) == kUnwritten) {
    bind(tensor, graph_.add({Role::kVariable, tensor.scalar_type(), storage_size(tensor)}));
  }
  const Role role = graph_.buffers[buffer_of(tensor)].role;
  if (role == Role::kValue || role == Role::kConstant) bind(tensor, duplicate(tensor, Role::kVariable));
  return read(tensor);
}

View TensorMap::overwrite(const Tensor& tensor, at::ScalarType dtype) {
  if (is_external(tensor) || !covers_storage(tensor)) return modify(tensor);
  bind(tensor, graph_.add({Role::kValue, dtype, tensor.numel()}));
  return read(tensor);
}

}  // namespace credence::replay
