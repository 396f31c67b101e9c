#pragma once

#include <credence/core/operand.h>

#include <memory>
#include <string>

namespace credence {

/// A point, and the log |det| of the Jacobian of the map that led to it.
struct Mapped {
  Tensor value;
  Tensor log_det;
};

/// The base of every bijector: an immutable, differentiable, invertible map. It acts on the last input_rank()
/// dimensions of a tensor, and its log-determinant has the shape of the others.
class Transform {
 public:
  virtual ~Transform() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual Tensor forward(const Tensor& x) const = 0;
  [[nodiscard]] virtual Tensor inverse(const Tensor& y) const = 0;
  [[nodiscard]] virtual Mapped forward_and_log_det(const Tensor& x) const = 0;
  [[nodiscard]] virtual Mapped inverse_and_log_det(const Tensor& y) const;

  [[nodiscard]] virtual int64_t input_rank() const { return 0; }
  [[nodiscard]] virtual int64_t output_rank() const { return 0; }
  /// The tensors that the map depends on.
  [[nodiscard]] virtual std::vector<Tensor> parameters() const { return {}; }
  /// Whether the methods depend on nothing but their arguments and parameters, so that `fit` may replay them.
  [[nodiscard]] virtual bool is_pure() const { return false; }
};

/// A cheap handle to any bijector.
class Bijector {
 public:
  template <std::derived_from<Transform> T>
  Bijector(T transform) : transform_(std::make_shared<const T>(std::move(transform))) {}

  [[nodiscard]] std::string name() const { return transform_->name(); }
  [[nodiscard]] Tensor forward(const Tensor& x) const { return transform_->forward(x); }
  [[nodiscard]] Tensor inverse(const Tensor& y) const { return transform_->inverse(y); }
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const { return transform_->forward_and_log_det(x); }
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const { return transform_->inverse_and_log_det(y); }
  [[nodiscard]] int64_t input_rank() const { return transform_->input_rank(); }
  [[nodiscard]] int64_t output_rank() const { return transform_->output_rank(); }
  [[nodiscard]] std::vector<Tensor> parameters() const { return transform_->parameters(); }
  [[nodiscard]] bool is_pure() const { return transform_->is_pure(); }
  /// Whether both are copies of one handle. Maps that were made separately never are.
  [[nodiscard]] bool is_same(const Bijector& other) const { return transform_ == other.transform_; }
  [[nodiscard]] const Transform& transform() const { return *transform_; }

 private:
  std::shared_ptr<const Transform> transform_;
};

}  // namespace credence
