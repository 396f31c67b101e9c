#pragma once

#include <credence/bijectors/bijector.h>

#include <functional>

namespace credence::bijectors {

struct InlineOptions {
  std::string name = "Inline";
  int64_t input_rank = 0;
  int64_t output_rank = 0;
  /// The tensors that the functions capture.
  std::vector<Tensor> parameters = {};
  /// Whether the functions depend on nothing but their arguments and those, so that `fit` may replay them.
  bool is_pure = false;
};

/// A bijector made of three functions.
class Inline final : public Transform {
 public:
  using Function = std::function<Tensor(const Tensor&)>;

  /// `log_det` takes x, and gives log |det dy/dx| in any shape that broadcasts to the batch.
  Inline(Function forward, Function inverse, Function log_det, InlineOptions options = {});

  [[nodiscard]] std::string name() const override { return options_.name; }
  [[nodiscard]] Tensor forward(const Tensor& x) const override { return forward_(x); }
  [[nodiscard]] Tensor inverse(const Tensor& y) const override { return inverse_(y); }
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
  [[nodiscard]] int64_t input_rank() const override { return options_.input_rank; }
  [[nodiscard]] int64_t output_rank() const override { return options_.output_rank; }
  [[nodiscard]] std::vector<Tensor> parameters() const override { return options_.parameters; }
  [[nodiscard]] bool is_pure() const override { return options_.is_pure; }

 private:
  [[nodiscard]] Tensor log_det_at(const Tensor& x, const Tensor& batch) const;

  Function forward_;
  Function inverse_;
  Function log_det_;
  InlineOptions options_;
};

}  // namespace credence::bijectors
