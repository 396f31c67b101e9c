#pragma once

#include <credence/bijectors/elementwise.h>
#include <credence/parameters/modules.h>
#include <credence/parameters/parameter.h>
#include <torch/nn/cloneable.h>

#include <span>

namespace credence {

/// What layers, kernels and mean functions add to a module: constrained parameters that get their values from data.
/// Copyable joins it to torch::nn::Module.
class Part {
 public:
  virtual ~Part() = default;

  [[nodiscard]] torch::nn::Module& module() { return dynamic_cast<torch::nn::Module&>(*this); }
  [[nodiscard]] const torch::nn::Module& module() const { return dynamic_cast<const torch::nn::Module&>(*this); }
  /// The options that printing shows.
  [[nodiscard]] virtual std::string describe() const { return {}; }

  [[nodiscard]] const std::vector<Parameter>& constrained_parameters() const { return constrained_; }
  /// Whether its own parameters have values.
  [[nodiscard]] bool is_built() const;
  /// N, the number of training rows when a model that holds it was last built; zero before that.
  [[nodiscard]] int64_t row_count() const { return row_count_; }
  virtual void set_row_count(int64_t rows) { row_count_ = rows; }

  /// Whether its computation depends on nothing but its tensors and its bytes(), so that `fit` may replay it.
  [[nodiscard]] virtual bool is_pure() const { return false; }
  /// The object's own memory. A recording is stale once this has changed.
  [[nodiscard]] virtual std::span<const std::byte> bytes() const { return {}; }

 protected:
  /// Registers an empty parameter. Call it in reset().
  Parameter declare(const std::string& name, const Bijector& transform = bijectors::Identity());
  /// Registers a module that was given from outside, and that others may share. Call it in reset(): in a clone it
  /// gives the module's clone, the same one for all who share it.
  template <class M>
  std::shared_ptr<M> adopt(const std::string& name, const std::shared_ptr<M>& given) {
    const auto child = clone_if_cloning(std::dynamic_pointer_cast<torch::nn::Module>(given));
    return std::dynamic_pointer_cast<M>(module().register_module(name, child));
  }

  /// A seed for initial values. It is drawn when the part is made, as a stock layer's weights are.
  static uint64_t new_seed();
  [[nodiscard]] bool has_pure_parameters() const;

 private:
  static std::shared_ptr<torch::nn::Module> clone_if_cloning(const std::shared_ptr<torch::nn::Module>& module);

  std::vector<Parameter> constrained_;
  int64_t row_count_ = 0;
};

/// While one lives, each module that is reached through it is cloned once on this thread, so that ties survive.
class CloneScope {
 public:
  explicit CloneScope(const std::optional<torch::Device>& device);
  CloneScope(const CloneScope&) = delete;
  CloneScope& operator=(const CloneScope&) = delete;
  ~CloneScope();

  static std::shared_ptr<torch::nn::Module> clone(const std::shared_ptr<torch::nn::Module>& module);
  /// LibTorch's clone() forgets which parameters were frozen.
  static void copy_flags(const torch::nn::Module& from, torch::nn::Module& to);

 private:
  bool is_outermost_;
};

/// The module Derived, as a Layer, Kernel or other Base. Its clones keep ties and frozen flags.
template <class Derived, class Base>
class Copyable : public torch::nn::Cloneable<Derived>, public Base {
 public:
  using Base::Base;

  // Unlike LibTorch's, these leave the dtype of integer and boolean tensors alone.
  void to(torch::Device device, torch::Dtype dtype, bool non_blocking = false) override {
    move_tensors(*this, device, dtype, non_blocking);
  }
  void to(torch::Dtype dtype, bool non_blocking = false) override { move_tensors(*this, {}, dtype, non_blocking); }
  void to(torch::Device device, bool non_blocking = false) override { move_tensors(*this, device, {}, non_blocking); }

  void pretty_print(std::ostream& stream) const override {
    stream << type_name(*this) << '(' << this->describe() << ')';
  }

  [[nodiscard]] std::shared_ptr<torch::nn::Module> clone(
      const std::optional<torch::Device>& device = {}) const override {
    const CloneScope scope(device);
    auto copy = torch::nn::Cloneable<Derived>::clone(device);
    CloneScope::copy_flags(*this, *copy);
    return copy;
  }

  [[nodiscard]] std::span<const std::byte> bytes() const override {
    return std::as_bytes(std::span(static_cast<const Derived*>(this), 1));
  }
};

/// A part that is known to be pure. Its subclasses are not.
template <class Derived, class Base>
class BuiltIn : public Copyable<Derived, Base> {
 public:
  using Copyable<Derived, Base>::Copyable;

  [[nodiscard]] bool is_pure() const override {
    return typeid(*this) == typeid(Derived) && this->has_pure_parameters();
  }
};

}  // namespace credence
