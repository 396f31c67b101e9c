#include <credence/distributions/location_scale.h>

namespace credence::dist {

LocationScaleFamily::LocationScaleFamily(const char* name, std::initializer_list<Operand> parameters,
                                         std::initializer_list<Rule> rules, Validate validate)
    : ContinuousFamily(name, parameters, rules, validate),
      loc_index_(std::ranges::find(rules, std::string_view("loc"), &Rule::name) - rules.begin()) {
  require(loc_index_ + 1 < rules.size(), "{}: a parameter must be named loc, and the scale must follow it", name);
}

Tensor LocationScaleFamily::standard_draw(const Tensor& like, const Generator& generator) const {
  return standard_quantile(uniform_noise(like, generator));
}

Tensor LocationScaleFamily::located(const Operand& z) const { return over_batch(loc() + scale() * z.to(options())); }

Tensor LocationScaleFamily::scaled_variance(const Operand& variance) const {
  return over_batch(scale().square() * variance.to(options()));
}

Tensor LocationScaleFamily::scaled_entropy(const Operand& entropy) const {
  return over_batch(scale().log() + entropy.to(options()));
}

Tensor LocationScaleFamily::inner_log_density(const Tensor& x) const {
  const Operand normalizer = log_normalizer();
  const Tensor log_scale = scale().log();
  const std::optional<double> number = normalizer.number();
  return (number ? -*number - log_scale : -(log_scale + normalizer.to(options()))) - energy(standardized(x));
}

Tensor LocationScaleFamily::log_tail(const Tensor& x, bool upper) const {
  return standard_tail(standardized(x), upper);
}

Tensor LocationScaleFamily::inner_quantile(const Tensor& p) const { return loc() + scale() * standard_quantile(p); }

Tensor LocationScaleFamily::draw(at::IntArrayRef shape, const Generator& generator) const {
  return at::addcmul(loc(), scale(), standard_draw(like(shape), generator));
}

}  // namespace credence::dist
