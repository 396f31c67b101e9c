#pragma once

#include <credence/means/means.h>

namespace credence::means {

using MeanFunctions = std::vector<Shared<MeanFunction>>;

struct CombinationOptions {
  /* implicit */ CombinationOptions(MeanFunctions functions) : functions_(std::move(functions)) {}
  TORCH_ARG(MeanFunctions, functions);
};

/// A mean function made of others.
class Combination : public MeanFunction {
 public:
  explicit Combination(CombinationOptions given) : options(std::move(given)) {}

  CombinationOptions options;

 protected:
  void adopt_functions(const char* owner);
};

struct AdditiveImpl : BuiltIn<AdditiveImpl, Combination> {
  explicit AdditiveImpl(CombinationOptions given);
  void reset() override;
  [[nodiscard]] Tensor forward(const Tensor& x) override;
  void build(const Tensor& x, int64_t outputs, bool is_hidden) override;
  void start_from_targets(const Tensor& x, const Tensor& targets) override;
};
TORCH_MODULE(Additive);

/// The factors after the first start at the level 1, since factors that are all zero have no gradient.
struct ProductImpl : BuiltIn<ProductImpl, Combination> {
  explicit ProductImpl(CombinationOptions given);
  void reset() override;
  [[nodiscard]] Tensor forward(const Tensor& x) override;
  void build(const Tensor& x, int64_t outputs, bool is_hidden) override;
  void start_from_targets(const Tensor& x, const Tensor& targets) override;
};
TORCH_MODULE(Product);

Additive operator+(const Shared<MeanFunction>& a, const Shared<MeanFunction>& b);
Product operator*(const Shared<MeanFunction>& a, const Shared<MeanFunction>& b);

/// The last column of x is the index of the function to use, which sees the other columns.
struct SwitchedImpl : BuiltIn<SwitchedImpl, Combination> {
  explicit SwitchedImpl(CombinationOptions given);
  template <std::convertible_to<Shared<MeanFunction>>... More>
  SwitchedImpl(const Shared<MeanFunction>& first, const Shared<MeanFunction>& second, const More&... more)
      : SwitchedImpl(MeanFunctions{first, second, more...}) {}
  void reset() override;
  [[nodiscard]] Tensor forward(const Tensor& x) override;
  void build(const Tensor& x, int64_t outputs, bool is_hidden) override;
  void start_from_targets(const Tensor& x, const Tensor& targets) override;
};
TORCH_MODULE(Switched);

/// Any module from [n, d] to [n, outputs] or [n, 1]. If it gives a distribution, that one's mean is used.
class FromModuleImpl : public BuiltIn<FromModuleImpl, MeanFunction> {
 public:
  using Call = std::function<Tensor(torch::nn::Module&, const Tensor&)>;

  /// For a module whose type is not known here.
  FromModuleImpl(std::shared_ptr<torch::nn::Module> given, Call call)
      : inner(std::move(given)), call_(std::move(call)) {
    FromModuleImpl::reset();
  }
  template <std::derived_from<torch::nn::Module> M>
  explicit FromModuleImpl(std::shared_ptr<M> given) : FromModuleImpl(std::move(given), &call<M>) {}
  template <class M>
  explicit FromModuleImpl(const torch::nn::ModuleHolder<M>& holder) : FromModuleImpl(holder.ptr()) {}
  void reset() override;
  [[nodiscard]] Tensor forward(const Tensor& x) override;
  void build(const Tensor& x, int64_t outputs, bool is_hidden) override;

  std::shared_ptr<torch::nn::Module> inner;

 private:
  template <class M>
  static Tensor call(torch::nn::Module& module, const Tensor& x) {
    auto result = dynamic_cast<M&>(module).forward(x);
    if constexpr (std::is_same_v<decltype(result), Tensor>) {
      return result;
    } else {
      return result.mean();
    }
  }

  Call call_;
};
TORCH_MODULE(FromModule);

}  // namespace credence::means
