#pragma once

#include <credence/bijectors/bijector.h>
#include <credence/distributions/distribution.h>

namespace credence::dist {

/// The distribution of bijector(x), for x from `base`.
class Transformed final : public Family {
 public:
  Transformed(const Distribution& base, const Bijector& bijector);

  [[nodiscard]] const Distribution& base() const { return base_; }
  [[nodiscard]] const Bijector& bijector() const { return bijector_; }

  [[nodiscard]] std::string name() const override {
    return "Transformed(" + base_.name() + ", " + bijector_.name() + ")";
  }
  [[nodiscard]] bool is_reparameterized() const override { return base_.is_reparameterized(); }
  [[nodiscard]] bool is_pure() const override { return base_.is_pure() && bijector_.is_pure(); }
  [[nodiscard]] Distribution map_batch(const BatchMap& map) const override;

 private:
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
  [[nodiscard]] Draw draw_with_density(at::IntArrayRef shape, const Generator& generator) const override;

  Transformed(const Distribution& base, Bijector bijector, const std::pair<Shape, Shape>& batch_and_event);
  /// The event dimensions of `base` over which the log-determinant must still be summed.
  [[nodiscard]] int64_t outer_rank() const { return std::ssize(base_.event_shape()) - bijector_.input_rank(); }

  Distribution base_;
  Bijector bijector_;
};

}  // namespace credence::dist
