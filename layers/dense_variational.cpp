#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/layers/dense_variational.h>

namespace credence::layers {

DenseVariationalImpl::DenseVariationalImpl(DenseVariationalOptions options) : options(std::move(options)) {
  DenseVariationalImpl::reset();
}

void DenseVariationalImpl::reset() {
  require(options.units() > 0, "DenseVariational: units is {}; it must be positive", options.units());
  declare_weights("DenseVariational", options);
}

Tensor DenseVariationalImpl::forward(const Tensor& x) {
  const Tensor input = x.is_floating_point() ? x : x.type_as(matrix());
  check_width(input);
  build_weights(input.sizes().back(), options.units(), input);
  check_width(input, input_count());
  return draw_output(input, input.dim() - 1);
}

Tensor DenseVariationalImpl::apply_weights(const Tensor& x, const Tensor& weights) const {
  const int64_t inputs = input_count();
  if (weights.dim() == 2) {
    const Tensor rows = x.flatten(0, -2);
    const auto parts = options.bias() ? weights.split_with_sizes({inputs, 1}) : std::vector{weights};
    const Tensor y = options.bias() ? at::addmm(parts[1], rows, parts[0]) : rows.mm(weights);
    return x.dim() == 2 ? y : y.unflatten(0, x.sizes().slice(0, x.dim() - 1));
  }
  Tensor y = x.reshape({weights.sizes().front(), -1, inputs}).bmm(weights.narrow(1, 0, inputs));
  if (options.bias()) y = y + weights.narrow(1, inputs, 1);
  Shape shape = x.sizes().vec();
  shape.front() = -1;
  shape.back() = y.sizes().back();
  return y.reshape(shape);
}

std::string DenseVariationalImpl::describe() const {
  return fmt::format("units={}, {}", options.units(), describe_weights());
}

}  // namespace credence::layers
