#pragma once

#include <credence/layers/sequential.h>

#include <filesystem>

// A model in one safetensors file. Link credence::save.
namespace credence {

/// Any module, given by itself, its holder or a shared pointer. It refers to that, and lives no longer than a call.
template <class Module>
class ModuleRef {
 public:
  ModuleRef(Module& module) : module_(&module) {}
  template <std::derived_from<torch::nn::Module> M>
  ModuleRef(const std::shared_ptr<M>& module) : module_(module.get()) {}
  template <class M>
  ModuleRef(const torch::nn::ModuleHolder<M>& holder) : module_(holder.is_empty() ? nullptr : holder.ptr().get()) {}
  template <class T>
  ModuleRef(const Pure<T>& marked) : ModuleRef(marked.value) {}

  [[nodiscard]] Module* get() const { return module_; }

 private:
  Module* module_;
};

struct LoadOptions {
  /// A larger file is refused unread. Loading takes memory in proportion to the file's size.
  TORCH_ARG(int64_t, max_bytes) = int64_t{4} << 30;
};

struct SaveFunction {
  void operator()(ModuleRef<const torch::nn::Module> model, const std::filesystem::path& path) const;
};

class LoadFunction {
 public:
  /// The model, rebuilt on the CPU.
  Sequential operator()(const std::filesystem::path& path, const LoadOptions& options = {}) const {
    return as<SequentialImpl>(path, options);
  }
  /// The same for a model of another built-in or registered type, as in load.as<layers::GPImpl>(path).
  template <std::derived_from<torch::nn::Module> M>
  [[nodiscard]] std::shared_ptr<M> as(const std::filesystem::path& path, const LoadOptions& options = {}) const {
    const auto is_wanted = [](const torch::nn::Module& module) { return dynamic_cast<const M*>(&module) != nullptr; };
    return std::dynamic_pointer_cast<M>(rebuild(path, options, is_wanted));
  }
  /// Gives the file's tensors, frozen flags, modes and row counts to a model that the caller made, built on data or
  /// not. If it throws, the model is as it was.
  void operator()(ModuleRef<torch::nn::Module> model, const std::filesystem::path& path,
                  const LoadOptions& options = {}) const;

 private:
  static std::shared_ptr<torch::nn::Module> rebuild(const std::filesystem::path& path, const LoadOptions& options,
                                                    bool (*is_wanted)(const torch::nn::Module&));
};

// NOLINTBEGIN(readability-identifier-naming): called as functions
/// Writes any module. Whatever happens, `path` holds the earlier file or the whole new one.
inline constexpr SaveFunction save{};
/// Throws std::invalid_argument for what a file holds, and std::runtime_error if it cannot be opened.
inline constexpr LoadFunction load{};
// NOLINTEND(readability-identifier-naming)

}  // namespace credence
