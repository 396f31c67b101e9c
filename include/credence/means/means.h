#pragma once

#include <credence/parameters/part.h>
#include <credence/parameters/shared.h>
#include <torch/arg.h>

namespace credence::means {

/// The base of a GP's prior mean.
class MeanFunction : public Part {
 public:
  /// From x [n, d] to something that broadcasts to [n, outputs].
  [[nodiscard]] virtual Tensor forward(const Tensor& x) = 0;
  /// Checks the sizes, and gives values to the parameters that have none.
  virtual void build(const Tensor& /*x*/, int64_t /*outputs*/, bool /*is_hidden*/) {}
  /// May come before build(), with the function's rough values [n, outputs] at x [n, d]. A level starts from them.
  virtual void start_from_targets(const Tensor& /*x*/, const Tensor& /*targets*/) {}
};

struct ZeroImpl : BuiltIn<ZeroImpl, MeanFunction> {
  ZeroImpl();
  void reset() override {}
  [[nodiscard]] Tensor forward(const Tensor& x) override;
};
TORCH_MODULE(Zero);

struct ConstantOptions {
  /// One for each output, or one for all. By default each starts at the mean of its targets, or else at zero.
  TORCH_ARG(std::vector<double>, c);
};

/// m(x) = c
struct ConstantImpl : BuiltIn<ConstantImpl, MeanFunction> {
  explicit ConstantImpl(ConstantOptions given = {});
  void reset() override;
  [[nodiscard]] Tensor forward(const Tensor& x) override;
  void build(const Tensor& x, int64_t outputs, bool is_hidden) override;
  void start_from_targets(const Tensor& x, const Tensor& targets) override;

  ConstantOptions options;
  Parameter c;
};
TORCH_MODULE(Constant);

/// m(x) = x. The GP must have as many outputs as inputs.
struct IdentityImpl : BuiltIn<IdentityImpl, MeanFunction> {
  IdentityImpl();
  void reset() override {}
  [[nodiscard]] Tensor forward(const Tensor& x) override;
  void build(const Tensor& x, int64_t outputs, bool is_hidden) override;
};
TORCH_MODULE(Identity);

struct LinearOptions {
  /// The first build freezes the mean if it finds fewer rows than this for each weight. No KL term holds the weights
  /// back, so on few rows they overfit.
  TORCH_ARG(int64_t, least_rows_per_weight) = 0;
};

/// m(x) = x weight + bias. In a hidden layer it starts as the identity, padded with zeros, or where there are fewer
/// outputs than inputs as the projection on the leading principal axes. In the last layer it starts flat, at
/// the mean of the targets.
struct LinearImpl : BuiltIn<LinearImpl, MeanFunction> {
  explicit LinearImpl(LinearOptions given = {});
  void reset() override;
  [[nodiscard]] Tensor forward(const Tensor& x) override;
  void build(const Tensor& x, int64_t outputs, bool is_hidden) override;
  void start_from_targets(const Tensor& x, const Tensor& targets) override;
  void set_row_count(int64_t rows) override;

  LinearOptions options;
  Parameter weight;  ///< [d, outputs]
  Parameter bias;    ///< [outputs]
};
TORCH_MODULE(Linear);

struct PolynomialOptions {
  /* implicit */ PolynomialOptions(int64_t degree) : degree_(degree) {}
  TORCH_ARG(int64_t, degree);
};

/// A weighted sum of all products of inputs up to a degree. It starts flat, at the mean of the targets or else at zero.
struct PolynomialImpl : BuiltIn<PolynomialImpl, MeanFunction> {
  explicit PolynomialImpl(PolynomialOptions given);
  void reset() override;
  [[nodiscard]] Tensor forward(const Tensor& x) override;
  void build(const Tensor& x, int64_t outputs, bool is_hidden) override;
  void start_from_targets(const Tensor& x, const Tensor& targets) override;
  [[nodiscard]] std::string describe() const override;

  PolynomialOptions options;
  Parameter weight;  ///< [terms, outputs], with the terms in lexicographic order of their powers: 1, b, b^2, a, ab, a^2
};
TORCH_MODULE(Polynomial);

}  // namespace credence::means
