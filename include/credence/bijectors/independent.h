#pragma once

#include <credence/bijectors/bijector.h>

namespace credence::bijectors {

/// The same map, with `reinterpreted_batch_ndims` more dimensions in each event. Its log-determinant sums over them.
class Independent final : public Transform {
 public:
  Independent(Bijector bijector, int64_t reinterpreted_batch_ndims);

  [[nodiscard]] std::string name() const override { return "Independent(" + bijector_.name() + ")"; }
  [[nodiscard]] Tensor forward(const Tensor& x) const override { return bijector_.forward(x); }
  [[nodiscard]] Tensor inverse(const Tensor& y) const override { return bijector_.inverse(y); }
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override {
    return summed(bijector_.forward_and_log_det(x));
  }
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override {
    return summed(bijector_.inverse_and_log_det(y));
  }
  [[nodiscard]] int64_t input_rank() const override { return bijector_.input_rank() + dims_; }
  [[nodiscard]] int64_t output_rank() const override { return bijector_.output_rank() + dims_; }
  [[nodiscard]] std::vector<Tensor> parameters() const override { return bijector_.parameters(); }
  [[nodiscard]] bool is_pure() const override { return bijector_.is_pure(); }
  [[nodiscard]] const Bijector& bijector() const { return bijector_; }
  [[nodiscard]] int64_t reinterpreted_batch_ndims() const { return dims_; }

 private:
  [[nodiscard]] Mapped summed(const Mapped& mapped) const;

  Bijector bijector_;
  int64_t dims_;
};

}  // namespace credence::bijectors
