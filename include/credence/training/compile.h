#pragma once

#include <credence/replay/step.h>
#include <torch/optim/optimizer.h>

#include <array>
#include <span>
#include <tuple>

namespace credence {

/// The part of a compiled function that does not depend on its type.
class CompiledBase {
 public:
  CompiledBase(CompiledBase&&) noexcept;
  CompiledBase& operator=(CompiledBase&&) noexcept;
  ~CompiledBase();

  /// Drops every recording. Call it after changing C++ state that the function reads.
  void forget();
  /// For the shapes of the latest call.
  [[nodiscard]] const replay::Report& report() const;

 protected:
  using Function = std::function<std::vector<Tensor>(std::span<const Tensor>)>;

  /// With an optimizer, the function gives a loss, and each call also takes a step.
  explicit CompiledBase(torch::optim::Optimizer* optimizer);
  std::vector<Tensor> call(const Function& function, std::span<const Tensor> arguments);

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// What compile() gives. One thread at a time may call it.
template <class F>
class Compiled : public CompiledBase {
 public:
  explicit Compiled(F function, torch::optim::Optimizer* optimizer = nullptr)
      : CompiledBase(optimizer), function_(std::move(function)) {}

  template <std::same_as<Tensor>... Tensors>
  auto operator()(const Tensors&... arguments) {
    using Result = std::decay_t<std::invoke_result_t<F&, const Tensors&...>>;
    const Function flat = [this](std::span<const Tensor> all) {
      return flatten(invoke(all, std::index_sequence_for<Tensors...>()));
    };
    return restore<Result>(call(flat, std::array<Tensor, sizeof...(Tensors)>{arguments...}));
  }

 private:
  template <size_t... kIndex>
  auto invoke([[maybe_unused]] std::span<const Tensor> all, std::index_sequence<kIndex...> /*indices*/) {
    return function_(all[kIndex]...);
  }

  template <class Result>
  static std::vector<Tensor> flatten(Result result) {
    if constexpr (std::same_as<Result, std::vector<Tensor>>) {
      return result;
    } else if constexpr (std::same_as<Result, Tensor>) {
      return {std::move(result)};
    } else {
      return std::apply([](const auto&... each) { return std::vector<Tensor>{each...}; }, result);
    }
  }

  template <class Result>
  static Result restore(std::vector<Tensor> flat) {
    if constexpr (std::same_as<Result, std::vector<Tensor>>) {
      return flat;
    } else if constexpr (std::same_as<Result, Tensor>) {
      return std::move(flat.front());
    } else {
      Result result;
      std::apply([next = flat.begin()](auto&... each) mutable { ((each = std::move(*next++)), ...); }, result);
      return result;
    }
  }

  F function_;
};

struct CompileFunction {
  /// `function` takes tensors, and gives a tensor or a vector, pair or tuple of them. It must be pure, as for pure().
  /// Gradients that it takes with torch::autograd::grad are replayed. While its results need autograd's history, it
  /// runs eagerly.
  template <class F>
  Compiled<F> operator()(F function) const {
    return Compiled<F>(std::move(function));
  }

  /// A whole training step. `loss_function` gives a scalar tensor. Each call takes the gradient, updates the
  /// parameters and gives the loss, or throws NumericalError and leaves them alone. The optimizer must outlive it.
  template <class F>
  Compiled<F> operator()(torch::optim::Optimizer& optimizer, F loss_function) const {
    return Compiled<F>(std::move(loss_function), &optimizer);
  }
};

/// Puts a function of your own on the fast path. It is recorded once for each set of argument shapes.
inline constexpr CompileFunction compile{};  // NOLINT(readability-identifier-naming): called as a function

}  // namespace credence
