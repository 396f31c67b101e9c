#include <credence/means/combinations.h>

#include <ranges>

#include "kernels/pieces.h"

namespace credence::means {
namespace {

struct Labelled {
  Tensor points;  ///< [n, d - 1]
  Tensor chosen;  ///< [n, functions], one-hot
};

Labelled split_labels(const Tensor& x, int64_t functions) {
  const int64_t last = x.sizes().back() - 1;
  return {x.narrow(-1, 0, last), kernels::indicators("means::Switched", x.narrow(-1, last, 1), functions)};
}

}  // namespace

void Combination::adopt_functions(const char* owner) {
  require(!options.functions().empty(), "{}: there are no functions; it needs at least one", owner);
  for (int64_t i = 0; auto& function : options.functions()) {
    require(function != nullptr, "{}: function {} is null", owner, i);
    function = adopt<MeanFunction>(std::to_string(i++), function);
  }
}

AdditiveImpl::AdditiveImpl(CombinationOptions given) : BuiltIn(std::move(given)) { AdditiveImpl::reset(); }

void AdditiveImpl::reset() { adopt_functions("means::Additive"); }

Tensor AdditiveImpl::forward(const Tensor& x) {
  Tensor total = options.functions().front()->forward(x);
  for (const auto& function : options.functions() | std::views::drop(1)) total = total + function->forward(x);
  return total;
}

void AdditiveImpl::build(const Tensor& x, int64_t outputs, bool is_hidden) {
  for (const auto& function : options.functions()) function->build(x, outputs, is_hidden);
}

void AdditiveImpl::start_from_targets(const Tensor& x, const Tensor& targets) {
  Tensor rest = targets;
  for (const auto& function : options.functions()) {
    function->start_from_targets(x, rest);
    function->build(x, targets.size(1), /*is_hidden=*/false);
    rest = rest - function->forward(x);
  }
}

ProductImpl::ProductImpl(CombinationOptions given) : BuiltIn(std::move(given)) { ProductImpl::reset(); }

void ProductImpl::reset() { adopt_functions("means::Product"); }

Tensor ProductImpl::forward(const Tensor& x) {
  Tensor product = options.functions().front()->forward(x);
  for (const auto& function : options.functions() | std::views::drop(1)) product = product * function->forward(x);
  return product;
}

void ProductImpl::build(const Tensor& x, int64_t outputs, bool is_hidden) {
  options.functions().front()->build(x, outputs, is_hidden);
  for (const auto& function : options.functions() | std::views::drop(1)) {
    function->start_from_targets(x, at::ones({x.size(0), outputs}, x.options()));
    function->build(x, outputs, /*is_hidden=*/false);
  }
}

void ProductImpl::start_from_targets(const Tensor& x, const Tensor& targets) {
  options.functions().front()->start_from_targets(x, targets);
}

Additive operator+(const Shared<MeanFunction>& a, const Shared<MeanFunction>& b) {
  return Additive(MeanFunctions{a, b});
}

Product operator*(const Shared<MeanFunction>& a, const Shared<MeanFunction>& b) { return Product(MeanFunctions{a, b}); }

SwitchedImpl::SwitchedImpl(CombinationOptions given) : BuiltIn(std::move(given)) { SwitchedImpl::reset(); }

void SwitchedImpl::reset() { adopt_functions("means::Switched"); }

Tensor SwitchedImpl::forward(const Tensor& x) {
  const auto [points, chosen] = split_labels(x, std::ssize(options.functions()));
  Tensor total = at::zeros({}, x.options());
  for (int64_t i = 0; const auto& function : options.functions()) {
    total = total + chosen.narrow(-1, i++, 1) * function->forward(points);
  }
  return total;
}

void SwitchedImpl::build(const Tensor& x, int64_t outputs, bool is_hidden) {
  const Tensor points = split_labels(x, std::ssize(options.functions())).points;
  for (const auto& function : options.functions()) function->build(points, outputs, is_hidden);
}

void SwitchedImpl::start_from_targets(const Tensor& x, const Tensor& targets) {
  const auto [points, chosen] = split_labels(x, std::ssize(options.functions()));
  for (int64_t i = 0; const auto& function : options.functions()) {
    const Tensor rows = chosen.select(1, i++).nonzero().squeeze(1);
    if (rows.numel() > 0) function->start_from_targets(points.index_select(0, rows), targets.index_select(0, rows));
  }
}

void FromModuleImpl::reset() {
  require(inner != nullptr, "means::FromModule: the module is null");
  inner = adopt("inner", inner);
}

Tensor FromModuleImpl::forward(const Tensor& x) { return call_(*inner, x); }

void FromModuleImpl::build(const Tensor& x, int64_t outputs, bool /*is_hidden*/) {
  const Tensor values = forward(x);
  require(values.dim() == 2 && values.size(0) == x.size(0) && (values.size(1) == outputs || values.size(1) == 1),
          "means::FromModule: for an input of shape {} the module gave {}; it must give [rows, {}]", x.sizes(),
          values.sizes(), outputs);
}

}  // namespace credence::means
