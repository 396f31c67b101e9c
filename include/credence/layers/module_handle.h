#pragma once

#include <credence/layers/layer.h>

namespace credence {

/// A module of any type, with what `fit` must know of it to replay it.
class ModuleHandle {
 public:
  [[nodiscard]] const std::shared_ptr<torch::nn::Module>& module() const { return module_; }
  /// Whether it was wrapped in pure(), which covers all the modules inside it.
  [[nodiscard]] bool is_vouched_for() const { return is_vouched_for_; }
  /// The module's own memory.
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_(*module_); }

 protected:
  template <class M>
  explicit ModuleHandle(std::shared_ptr<M> module) : module_(std::move(module)), bytes_(&bytes_of<M>) {}

  void vouch() { is_vouched_for_ = true; }
  void replace(std::shared_ptr<torch::nn::Module> module) { module_ = std::move(module); }

 private:
  template <class M>
  static std::span<const std::byte> bytes_of(const torch::nn::Module& module) {
    return std::as_bytes(std::span(&dynamic_cast<const M&>(module), 1));
  }

  std::shared_ptr<torch::nn::Module> module_;
  std::span<const std::byte> (*bytes_)(const torch::nn::Module&);
  bool is_vouched_for_ = false;
};

}  // namespace credence
