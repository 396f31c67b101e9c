#pragma once

#include <credence/core/tensor.h>

#include <concepts>
#include <initializer_list>
#include <string_view>
#include <utility>

namespace credence {

/// A tensor or a plain number. A number takes the dtype and device of the tensors that it meets, or else float64.
class Operand {
 public:
  Operand(Tensor tensor) : tensor_(std::move(tensor)), is_number_(false) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Operand(Number number) : number_(static_cast<double>(number)) {}

  [[nodiscard]] bool is_number() const { return is_number_; }
  [[nodiscard]] std::optional<double> number() const { return is_number_ ? std::optional(number_) : std::nullopt; }
  /// The tensor as it is, or the number as a float64 tensor.
  [[nodiscard]] Tensor tensor() const;
  [[nodiscard]] Tensor to(const at::TensorOptions& options) const;

 private:
  Tensor tensor_;
  double number_ = 0;
  bool is_number_ = true;
};

/// The operands as tensors of one floating dtype, on one device.
std::vector<Tensor> unify(std::string_view owner, std::initializer_list<Operand> operands);

/// Whether a constructor checks the values of its parameters. Shapes are always checked.
enum class Validate : bool { kNo, kYes };

/// Refuses unless all of `ok` is true, naming the first element of `value` for which it is not.
void require_all(const Tensor& ok, std::string_view owner, std::string_view name, const Tensor& value,
                 std::string_view rule);

void require_finite(std::string_view owner, std::string_view name, const Tensor& value);
void require_positive(std::string_view owner, std::string_view name, const Tensor& value);
void require_positive(std::string_view owner, std::string_view name, double value);

/// The shape that both broadcast to, if there is one.
std::optional<Shape> broadcast_shapes(at::IntArrayRef a, at::IntArrayRef b);

Shape concatenate(at::IntArrayRef a, at::IntArrayRef b);

}  // namespace credence
