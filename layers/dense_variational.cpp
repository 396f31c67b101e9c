#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/normal.h>
#include <credence/layers/dense_variational.h>

#include "initial_weights.h"

namespace credence::layers {

DenseVariationalImpl::DenseVariationalImpl(DenseVariationalOptions options) : options(std::move(options)) {
  require(this->options.units() > 0, "DenseVariational: units is {}; it must be positive", this->options.units());
  require_positive("DenseVariational", "initial_scale", this->options.initial_scale());
  DenseVariationalImpl::reset();
}

void DenseVariationalImpl::reset() {
  loc = declare("loc");
  scale = declare("scale", bijectors::Softplus());
}

Distribution DenseVariationalImpl::posterior() const {
  return dist::Independent(dist::Normal(loc.value(), scale.value(), Validate::kNo), 2);
}

Tensor DenseVariationalImpl::forward(const Tensor& x) {
  const Tensor input = as_real(x);
  const int64_t bias_rows = options.bias() ? 1 : 0;
  if (!is_built()) {
    check_width(input);
    const Shape shape = {input.sizes().back() + bias_rows, options.units()};
    loc.initialize_if_empty(initial_weights(shape, input, make_generator(seed_)));
    scale.initialize_if_empty(at::full(shape, options.initial_scale(), input.options()));
  }
  const int64_t inputs = loc.raw().sizes().front() - bias_rows;
  check_width(input, inputs);

  Pass& pass = Pass::current();
  const Tensor drawn = pass.once(this, [&] { return posterior().sample({pass.copies}, pass.generator); });
  Tensor y = input.reshape({pass.copies, -1, inputs}).bmm(drawn.narrow(1, 0, inputs));
  if (options.bias()) y = y + drawn.narrow(1, inputs, 1);
  Shape shape = input.sizes().vec();
  shape.front() = -1;
  shape.back() = y.sizes().back();
  return y.reshape(shape);
}

Tensor DenseVariationalImpl::global_kl() const { return kl_to_prior(posterior(), options.prior()); }

bool DenseVariationalImpl::is_pure() const { return BuiltIn::is_pure() && is_pure_prior(options.prior()); }

std::string DenseVariationalImpl::describe() const {
  return fmt::format("units={}, bias={}", options.units(), options.bias());
}

}  // namespace credence::layers
