#pragma once

#include <credence/bijectors/bijector.h>
#include <credence/distributions/distribution.h>

namespace credence::dist {

/// The distribution of bijector(x), for x from `base`. It has a cdf and quantiles if the bijector is a monotone map of
/// single numbers, and moments if it is affine. If the base is on whole numbers, its masses move unchanged, with no
/// Jacobian. The base's support must lie in the bijector's domain.
class Transformed final : public Family {
 public:
  Transformed(const Distribution& base, const Bijector& bijector);

  [[nodiscard]] const Distribution& base() const { return base_; }
  [[nodiscard]] const Bijector& bijector() const { return bijector_; }

  [[nodiscard]] std::string name() const override {
    return "Transformed(" + base_.name() + ", " + bijector_.name() + ")";
  }
  [[nodiscard]] Support support() const override;
  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Tensor covariance() const override;
  [[nodiscard]] Tensor mode() const override;
  [[nodiscard]] Tensor entropy() const override;
  [[nodiscard]] Distribution marginals() const override;
  [[nodiscard]] bool is_reparameterized() const override { return base_.is_reparameterized(); }
  [[nodiscard]] bool is_pure() const override { return base_.is_pure() && bijector_.is_pure(); }
  [[nodiscard]] Distribution map_batch(const BatchMap& map) const override;

 private:
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
  [[nodiscard]] Draw draw_with_density(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_below(const Tensor& value) const override;
  [[nodiscard]] Tensor log_above(const Tensor& value) const override;
  [[nodiscard]] Tensor value_at(const Tensor& probability) const override;

  /// Where a map of single numbers takes the ends of the base's support.
  struct Image {
    Tensor low;
    Tensor high;
    Tensor is_increasing;
  };
  [[nodiscard]] Image image() const;
  /// The same, but it refuses unless the map has a direction.
  [[nodiscard]] Image monotone_image(std::string_view method) const;
  [[nodiscard]] Tensor log_tail(const Tensor& value, bool is_below) const;
  /// The inverse, rounded if the base is on whole numbers and it is next to one.
  [[nodiscard]] Tensor preimage(const Tensor& value) const;
  [[nodiscard]] bool is_scalar_map() const { return bijector_.input_rank() == 0 && bijector_.output_rank() == 0; }

  /// `image` has the bijector's own batch shape, then the event shape.
  Transformed(const Distribution& base, Bijector bijector, Tensor image);
  /// Refuses `method` unless the bijector is affine.
  void require_affine(std::string_view method) const;
  /// The event dimensions of `base` over which the log-determinant must still be summed.
  [[nodiscard]] int64_t outer_rank() const { return std::ssize(base_.event_shape()) - bijector_.input_rank(); }

  Distribution base_;
  Bijector bijector_;
  bool is_discrete_;
};

}  // namespace credence::dist
