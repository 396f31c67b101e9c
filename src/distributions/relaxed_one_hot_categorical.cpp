#include <credence/bijectors/softmax_centered.h>
#include <credence/distributions/guards.h>
#include <credence/distributions/relaxed_one_hot_categorical.h>

namespace credence::dist {

namespace {

/// From the differences from the last element to the whole vector. The density is measured in those differences.
class LogSoftmaxCentered final : public Transform {
 public:
  std::string name() const override { return "LogSoftmaxCentered"; }
  Tensor forward(const Tensor& x) const override { return at::constant_pad_nd(x, {0, 1}).log_softmax(-1); }
  Tensor inverse(const Tensor& y) const override { return y.slice(-1, 0, -1) - y.slice(-1, -1); }
  Mapped forward_and_log_det(const Tensor& x) const override { return {forward(x), at::zeros_like(x.sum(-1))}; }
  int64_t input_rank() const override { return 1; }
  int64_t output_rank() const override { return 1; }
  bool is_pure() const override { return true; }
};

void require_relaxed(const Family& family, Validate validate) {
  if (validate == Validate::kNo) return;
  require_positive(family.name(), "temperature", family.parameters()[0]);
  require_finite(family.name(), "logits", family.parameters()[1]);
}

/// log((K - 1)! temperature^(K - 1)).
Tensor relaxed_constant(const Tensor& temperature, const Tensor& logits) {
  const auto size = static_cast<double>(logits.sizes().back());
  return (size - 1) * temperature.log() + std::lgamma(size);
}

Tensor relaxed_log_density(const Tensor& temperature, const Tensor& logits, const Tensor& y) {
  return at::addcmul(logits, temperature.unsqueeze(-1), y, -1).log_softmax(-1).sum(-1) +
         relaxed_constant(temperature, logits);
}

/// The tolerance admits a vector that was normalised in float32.
Tensor relaxed_sums_to_one(const Tensor& x) { return (x.detach().sum(-1) - 1).abs() <= 1e-4; }

}  // namespace

ExpRelaxedOneHotCategorical::ExpRelaxedOneHotCategorical(const Operand& temperature, const Tensor& logits,
                                                         Validate validate)
    : Parametric("ExpRelaxedOneHotCategorical", unify("ExpRelaxedOneHotCategorical", {temperature, logits}), {0, 1},
                 category_shape("ExpRelaxedOneHotCategorical", "logits", logits)) {
  require_relaxed(*this, validate);
}

Support ExpRelaxedOneHotCategorical::support() const {
  return {"log simplex", LogSoftmaxCentered(), {}, Operand(0).tensor()};
}

Tensor ExpRelaxedOneHotCategorical::draw(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor uniform = uniform_noise(math::expand_front(over_batch(logits(), 1), shape), generator);
  return ((logits() - (-uniform.log()).log()) / temperature().unsqueeze(-1)).log_softmax(-1);
}

Draw ExpRelaxedOneHotCategorical::draw_with_density(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor y = draw(shape, generator);
  return {y, relaxed_log_density(temperature(), logits(), y)};
}

Tensor ExpRelaxedOneHotCategorical::log_density(const Tensor& y) const {
  const auto formula = [this](const Tensor& point) { return relaxed_log_density(temperature(), logits(), point); };
  const Tensor inside = relaxed_sums_to_one(y.detach().exp()).logical_and(y.detach().sum(-1) > -kInfinity);
  return surely(inside) ? formula(y) : where_inside(inside, y, 0, formula, log_impossible(y, 1), 1);
}

RelaxedOneHotCategorical::RelaxedOneHotCategorical(const Operand& temperature, const Tensor& logits, Validate validate)
    : Parametric("RelaxedOneHotCategorical", unify("RelaxedOneHotCategorical", {temperature, logits}), {0, 1},
                 category_shape("RelaxedOneHotCategorical", "logits", logits)) {
  require_relaxed(*this, validate);
}

Support RelaxedOneHotCategorical::support() const {
  return {"simplex", bijectors::SoftmaxCentered(), Operand(0).tensor(), Operand(1).tensor()};
}

// Draws are kept off the boundary, where the density may be infinite.
Tensor RelaxedOneHotCategorical::draw(at::IntArrayRef shape, const Generator& generator) const {
  return in_logs().sample(shape, generator).exp().clamp_min(tiny_of(logits()));
}

Draw RelaxedOneHotCategorical::draw_with_density(at::IntArrayRef shape, const Generator& generator) const {
  const auto [y, log_prob] = in_logs().sample_and_log_prob(shape, generator);
  return {y.exp().clamp_min(tiny_of(y)), log_prob - y.sum(-1)};
}

Tensor RelaxedOneHotCategorical::log_density(const Tensor& x) const {
  const Tensor is_positive = x > 0;
  const Tensor sums_to_one = relaxed_sums_to_one(x);
  if (surely(is_positive) && surely(sums_to_one)) {
    const Tensor y = x.log();
    return relaxed_log_density(temperature(), logits(), y) - y.sum(-1);
  }
  // As m elements shrink together to d, only they count in the normaliser, and the density goes as a power of d.
  const auto size = static_cast<double>(event_shape().front());
  const Tensor inside = sums_to_one.logical_and((x >= 0).all(-1));
  const Tensor y = at::where(is_positive.logical_and(inside.unsqueeze(-1)), x, 1).log();
  const Tensor zeros = (x == 0).sum(-1).type_as(x);
  const Tensor scores = logits() - temperature().unsqueeze(-1) * y;
  const Tensor counted = at::where(is_positive.logical_and(zeros.unsqueeze(-1) > 0), -kInfinity, scores);
  const Tensor power = at::where(zeros > 0, temperature().detach() * (size - zeros) - zeros, 0);
  const Tensor density = relaxed_constant(temperature(), logits()) + (scores - y).sum(-1) -
                         size * math::log_sum_exp(counted, -1) + weighted_log(power, at::full_like(power, -kInfinity));
  return at::where(inside, density, log_impossible(x, 1));
}

}  // namespace credence::dist
