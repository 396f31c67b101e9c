#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/training/fit_archive.h>

#include <cstring>
#include <mutex>
#include <sstream>

namespace credence {
namespace {

Tensor tensor_of_memory(const void* data, at::IntArrayRef shape, at::ScalarType dtype) {
  Tensor tensor = at::empty(shape, dtype);
  if (tensor.numel() > 0) std::memcpy(tensor.data_ptr(), data, tensor.nbytes());
  return tensor;
}

}  // namespace

FitArchive FitArchive::section(const std::string& name, std::optional<at::Device> device) const {
  FitArchive inner = *this;
  inner.prefix_ += name + "/";
  inner.device_ = device.value_or(device_);
  return inner;
}

void FitArchive::put(const std::string& name, const Tensor& value) const {
  require(target_->emplace(prefix_ + name, value.detach()).second, "FitArchive: the name {}{} is used twice", prefix_,
          name);
}

Tensor FitArchive::get(const std::string& name, at::ScalarType dtype) const {
  require(has(name), "{}{} is missing there", prefix_, name);
  const Tensor& value = source_->at(prefix_ + name);
  require(value.scalar_type() == dtype, "{}{} has dtype {}, but there {}", prefix_, name, c10::toString(dtype),
          c10::toString(value.scalar_type()));
  return value.cpu().contiguous();
}

void FitArchive::keep(const std::string& name, Tensor& value) const {
  if (!is_restoring()) return value.defined() ? put(name, value) : void();
  const at::Device device = value.defined() ? value.device() : device_;
  value =
      has(name) ? source_->at(prefix_ + name).to(at::device(device), /*non_blocking=*/false, /*copy=*/true) : Tensor();
}

void FitArchive::keep_in_place(const std::string& name, const Tensor& value) const {
  if (!is_restoring()) return put(name, value);
  const Tensor saved = get(name, value.scalar_type());
  require(saved.sizes() == value.sizes(), "{}{} has shape {}, but there {}", prefix_, name, value.sizes(),
          saved.sizes());
  value.detach().copy_(saved);
}

void FitArchive::keep(const std::string& name, at::Generator& value) const {
  const std::scoped_lock lock(value.mutex());
  is_restoring() ? value.set_state(get(name, at::kByte)) : put(name, value.get_state());
}

void FitArchive::keep(const std::string& name, std::string& value) const {
  if (!is_restoring()) return put(name, tensor_of_memory(value.data(), std::ssize(value), at::kByte));
  const Tensor saved = get(name, at::kByte);
  value.assign(saved.const_data_ptr<uint8_t>(), saved.const_data_ptr<uint8_t>() + saved.numel());
}

void FitArchive::keep(const std::string& name, std::vector<double>& value) const {
  if (!is_restoring()) return put(name, tensor_of_memory(value.data(), std::ssize(value), at::kDouble));
  const Tensor saved = get(name, at::kDouble);
  value.assign(saved.const_data_ptr<double>(), saved.const_data_ptr<double>() + saved.numel());
}

void FitArchive::keep_number(const std::string& name, void* value, at::ScalarType dtype) const {
  if (!is_restoring()) return put(name, tensor_of_memory(value, {}, dtype));
  const Tensor saved = get(name, dtype);
  require(saved.dim() == 0, "{}{} is one number, but there it has shape {}", prefix_, name, saved.sizes());
  std::memcpy(value, saved.const_data_ptr(), saved.nbytes());
}

size_t FitArchive::keep_size(size_t size) const {
  keep("size", size);
  require(!is_restoring() || size <= source_->size(), "{}size is {} there, which is more than it holds", prefix_, size);
  return size;
}

void FitArchive::expect(const std::string& name, const std::string& value) const {
  std::string saved = value;
  keep(name, saved);
  std::istringstream ours(value);
  std::istringstream theirs(saved);
  while (ours || theirs) {
    std::string here;
    std::string there;
    std::getline(ours, here);
    std::getline(theirs, there);
    require(here == there, "{} has {}, but there it has {}", name, here.empty() ? "nothing more" : here,
            there.empty() ? "nothing more" : there);
  }
}

}  // namespace credence
