#pragma once

#include <credence/core/tensor_group.h>
#include <credence/layers/sequential.h>

namespace torch::nn {
class SequentialImpl;
}

namespace credence {

/// What `fit`, `predict` and the like take: the holder of, or a shared pointer to, any module whose forward() takes up
/// to eight tensors, or a vector of them, and gives a distribution. One with several heads gives a tuple, pair, array
/// or vector of distributions.
class Model : public ModuleHandle {
 public:
  template <std::derived_from<torch::nn::Module> M>
  Model(std::shared_ptr<M> module) : ModuleHandle(std::move(module)), call_(&call<M>) {
    refuse_null();
  }
  template <class M>
  Model(const torch::nn::ModuleHolder<M>& holder) : Model(holder.ptr()) {}
  template <class T>
  Model(const Pure<T>& marked) : Model(marked.value) {
    vouch();
  }

  torch::nn::Module& operator*() const { return *module(); }
  torch::nn::Module* operator->() const { return module().get(); }
  /// Null unless it is exactly a credence::Sequential.
  [[nodiscard]] const SequentialImpl* sequential() const;

  /// One trip: the distribution of each head.
  std::vector<Distribution> operator()(const TensorGroup& x) const;

 private:
  using Heads = std::vector<Distribution>;
  static constexpr size_t kMostInputs = 8;

  template <class Result>
  static Heads heads_of(const Result& result) {
    if constexpr (std::convertible_to<Result, Activation>) {
      return {to_distribution(result)};
    } else if constexpr (requires { result.begin(); }) {
      return Heads(result.begin(), result.end());
    } else {
      return std::apply([](const auto&... each) { return Heads{to_distribution(each)...}; }, result);
    }
  }

  /// Empty if forward() does not take that many tensors.
  template <class M, size_t... kIndex>
  static std::optional<Heads> call_with(M& module, const TensorGroup& x, std::index_sequence<kIndex...> /*indices*/) {
    if (x.size() > sizeof...(kIndex)) {
      if constexpr (sizeof...(kIndex) < kMostInputs)
        return call_with(module, x, std::make_index_sequence<sizeof...(kIndex) + 1>());
    } else if constexpr (std::same_as<M, torch::nn::SequentialImpl>) {
      return Heads{module.template forward<Distribution>(x[kIndex]...)};
    } else if constexpr (requires { module.forward(x[kIndex]...); }) {
      return heads_of(module.forward(x[kIndex]...));
    }
    return std::nullopt;
  }

  template <class M>
  static std::optional<Heads> call(torch::nn::Module& module, const TensorGroup& x) {
    auto& typed = dynamic_cast<M&>(module);
    if constexpr (!std::same_as<M, torch::nn::SequentialImpl> &&
                  requires(std::vector<Tensor> all) { typed.forward(all); }) {
      return heads_of(typed.forward(x));
    } else {
      return call_with(typed, x, std::index_sequence<0>());
    }
  }

  void refuse_null() const;

  std::optional<Heads> (*call_)(torch::nn::Module&, const TensorGroup&);
};

struct BuildFunction {
  /// `rows` is N, where x and y are only a part of the training data.
  void operator()(const Model& model, const TensorGroup& x, const TensorGroup& y = {},
                  std::optional<int64_t> rows = {}) const;
};

/// Checks the data, takes the model's dtype, device and row count from them, and gives each layer that has no values
/// yet its first ones. A density model needs no `y`. If it throws, the model is as it was.
inline constexpr BuildFunction build{};  // NOLINT(readability-identifier-naming): called as a function

}  // namespace credence
