#pragma once

#include <credence/distributions/parametric.h>

namespace credence::dist {

/// The matrices loc + A Z B', where Z [n, p] is standard normal, and A and B are the lower triangles of `scale_row`
/// [..., n, n] and `scale_column` [..., p, p].
class MatrixNormal final : public Parametric<MatrixNormal> {
 public:
  MatrixNormal(const Operand& loc, const Tensor& scale_row, const Tensor& scale_column,
               Validate validate = Validate::kYes);

  [[nodiscard]] const Tensor& loc() const { return parameter(0); }
  [[nodiscard]] const Tensor& scale_row() const { return parameter(1); }
  [[nodiscard]] const Tensor& scale_column() const { return parameter(2); }

  [[nodiscard]] Support support() const override { return Support::real(); }
  [[nodiscard]] bool is_reparameterized() const override { return true; }
  [[nodiscard]] Tensor mean() const override { return over_batch(loc(), 2); }
  [[nodiscard]] Tensor mode() const override { return mean(); }
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Tensor entropy() const override;
  [[nodiscard]] Distribution marginals() const override;

 private:
  explicit MatrixNormal(const std::vector<Tensor>& parameters);

  [[nodiscard]] Tensor log_normalizer() const;
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
};

}  // namespace credence::dist
